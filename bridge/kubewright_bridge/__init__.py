"""Runs kubewright's operations under Cloudify. The messages between Python and Node are in bridge/protocol.ts."""
