image: docker.io/library/busybox:lab
greeting: Open
crashes: false
prices: true
password: ""
