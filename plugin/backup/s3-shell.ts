/**
 * An S3 client in POSIX shell, for the masters. It signs requests itself, because curl's --aws-sigv4 has signed bodies
 * and queries differently from release to release, and distributions keep old ones.
 */
import type { Cluster } from "../cluster/cluster.js";
import { proxyVariables } from "../host/system/proxy.js";
import { hostSpec } from "../kubeadm/host-spec.js";
import type { Host } from "../ssh/host.js";
import { lastLines, redact } from "../ssh/redact.js";
import { lines, raw, type Script, sh } from "../ssh/shell.js";
import { ARCHIVE_FILE, backupFailed, type Bucket, seriesOf } from "./bucket.js";
import { sha256 } from "./signature.js";

const HMAC_BLOCK_BYTES = 64;

/** Sets shell variables. Their names must be constants. */
export const assignments = (values: Record<string, string | number>): Script =>
  lines(Object.entries(values).map(([name, value]) => sh`${raw(name)}=${value}`));

/** What `defineS3` reads. The proxy is that of the inputs alone, so that a login and the timer go the same way. */
export async function s3Variables(cluster: Cluster, bucket: Bucket): Promise<Script> {
  const pool = cluster.pools.find(({ role }) => role === "master")!;
  const proxy = await proxyVariables(cluster.ctx, { ...hostSpec(cluster, pool), clusterAddresses: [] });
  const secret = Buffer.from(`AWS4${bucket.secretKey}`);
  return lines([
    assignments({
      s3_label: bucket.label,
      s3_origin: bucket.origin,
      s3_root: bucket.root,
      // A cluster that is only planned has no series yet, and MinIO refuses a prefix with two slashes in a row.
      s3_folder: `${bucket.prefix}${seriesOf(cluster.record) || "planned"}/`,
      s3_region: bucket.region,
      s3_access_key: bucket.accessKey,
      s3_secret: secret.length > HMAC_BLOCK_BYTES ? sha256(secret) : secret.toString("hex"),
      s3_ca: bucket.ca,
    }),
    sh`unset http_proxy https_proxy all_proxy no_proxy HTTP_PROXY HTTPS_PROXY ALL_PROXY NO_PROXY`,
    ...Object.entries(proxy).map(([name, value]) => sh`export ${`${name}=${value}`}`),
  ]);
}

/** Defines `fail`, and makes the private folder `$work`, which is in memory and ends with the script. */
export const startWork: Script = sh`export LC_ALL=C; umask 077
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
work=$(mktemp -d /run/kubewright-backup.XXXXXX)
trap 'rm -rf "$work"' EXIT; trap 'exit 1' HUP INT PIPE TERM`;

/**
 * Defines `hmac KEY`, which reads its message. Keys and results are hexadecimal. `openssl dgst -hmac` would show the
 * key in its command line, whereas printf is part of the shell.
 */
export const defineHmac: Script = sh`sha256() { sha256sum | cut -c1-64; }
hex() { od -An -v -tx1 | tr -d ' \n'; }
unhex() (
  rest=$1 escapes=
  while [ -n "$rest" ]; do
    byte=$((0x\${rest%"\${rest#??}"} ^ \${2:-0})); rest=\${rest#??}
    escapes="$escapes\\$((byte / 64))$((byte / 8 % 8))$((byte % 8))"
  done
  printf "$escapes"
)
hmac() (
  key=$1
  while [ \${#key} -lt 128 ]; do key=\${key}00; done
  inner=$({ unhex "$key" 54; cat; } | sha256)
  { unhex "$key" 92; unhex "$inner"; } | sha256
)`;

/**
 * `s3 METHOD KEY QUERY [FILE]` uploads FILE with a PUT, and otherwise writes the answer there, or to `$work/answer`.
 * `s3_list START PATTERN` prints a sorted `NAME BYTES` for those objects in this cluster's folder, and `s3_archives`
 * does so for its archives. It leaves out those that a wrong clock has dated in the future, which would stop backups.
 * `s3_prove` tries each permission on a small object.
 */
export const defineS3: Script = sh`${defineHmac}
s3_headers() (
  time=$(date -u +%Y%m%dT%H%M%SZ); names='host;x-amz-content-sha256;x-amz-date'
  scope=\${time%T*}/$s3_region/s3/aws4_request
  request=$(printf '%s\n%s\n%s\nhost:%s\nx-amz-content-sha256:%s\nx-amz-date:%s\n\n%s\n%s' \
    "$1" "$2" "$3" "\${s3_origin#*://}" "$4" "$time" "$names" "$4" | sha256)
  key=$s3_secret
  for part in "\${time%T*}" "$s3_region" s3 aws4_request; do key=$(printf %s "$part" | hmac "$key"); done
  signature=$(printf 'AWS4-HMAC-SHA256\n%s\n%s\n%s' "$time" "$scope" "$request" | hmac "$key")
  printf 'Host: %s\nx-amz-content-sha256: %s\nx-amz-date: %s\n' "\${s3_origin#*://}" "$4" "$time"
  printf 'Authorization: AWS4-HMAC-SHA256 Credential=%s/%s, SignedHeaders=%s, Signature=%s\n' \
    "$s3_access_key" "$scope" "$names" "$signature"
)
xml_values() { tr -d '\r\n' | tr '<' '\n' | sed -nE "s/^($1)>//p"; }
s3() (
  command -v curl >/dev/null || fail 'The machine lacks curl.'
  method=$1 path=$s3_root$2 query=$3 answer=\${4:-$work/answer} body=/dev/null md5=
  if [ "$method" = PUT ]; then
    body=$4 answer=$work/answer
    # A bucket with Object Lock demands this sum. A machine in FIPS mode may refuse to compute it.
    md5=$(md5sum <"$body" 2>/dev/null | cut -c1-32)
    set -- --upload-file "$body" -H "Content-MD5: $(unhex "$md5" | base64)"
  else
    set -- --request "$method"
  fi
  if [ -n "$s3_ca" ]; then printf %s "$s3_ca" >"$work/ca"; set -- "$@" --cacert "$work/ca"; fi
  payload=$(sha256 <"$body")
  for pause in 1 3 0; do
    : >"$answer"
    if status=$(s3_headers "$method" "$path" "$query" "$payload" |
      curl -q -gsS --connect-timeout 10 --speed-limit 1 --speed-time 60 -H @- -o "$answer" -w '%{http_code}' "$@" \
        "$s3_origin$path\${query:+?$query}" 2>"$work/complaint"); then
      case $status in 2??) exit 0 ;; esac
      why=$(head -c 4000 "$answer" | xml_values 'Code|Message' | sed -E '1s/$/:/; s/&(#39|#34|apos|quot);/"/g' | tr '\n' ' ')
      why="HTTP $status \${why:-$(head -c 200 "$answer" | head -n 1 | grep -av '<' | tr -cd ' -~')}"
      case $status in 408 | 429 | 5??) ;; *) break ;; esac
    else
      why=$(head -n 1 "$work/complaint")
      case $why in *certificate*) break ;; esac
    fi
    sleep "$pause"
  done
  case $method$query in PUT) verb=written ;; DELETE) verb='deleted from' ;; GET) verb=read ;; *) verb=listed ;; esac
  fail "$s3_label at $s3_origin cannot be $verb: \${why% }"
)
s3_archives() {
  s3_list '' ${ARCHIVE_FILE} >"$work/dated" || return 1
  awk -v latest="$(date -u -d '+15 minutes' +%Y%m%dT%H%M%SZ)" '$1 < latest' "$work/dated"
}
s3_list() (
  folder=$(printf %s "$s3_folder" | sed 's#/#%2F#g') after=
  : >"$work/objects"
  while :; do
    s3 GET '' "list-type=2&prefix=$folder$1\${after:+&start-after=$folder$after}" || exit 1
    grep -q '<ListBucketResult' "$work/answer" || fail "$s3_origin does not answer as S3 does."
    tr -d '\r\n' <"$work/answer" | tr '<' '\n' | awk -v folder="$s3_folder" '
      /^Key>/ { key = substr($0, 5) }
      /^Size>/ { size = substr($0, 6) }
      /^\/Contents>/ && index(key, folder) == 1 { print substr(key, length(folder) + 1), size }' |
      grep -Ex "$2 [0-9]+" >>"$work/objects" || true
    last=$(tail -n 1 "$work/objects" | cut -d ' ' -f 1)
    [ "$(xml_values IsTruncated <"$work/answer")" = true ] || break
    [ "$last" != "$after" ] || fail "$s3_label holds too many other objects in $s3_folder."
    after=$last
  done
  sort -u "$work/objects"
)
s3_prove() (
  s3_archives >/dev/null || exit 1
  key=\${s3_folder}check-$(head -c 8 /dev/urandom | hex)
  echo "$key" >"$work/check"
  s3 PUT "$key" '' "$work/check" || exit 1
  (s3 GET "$key" '' "$work/back" && { [ "$(cat "$work/back")" = "$key" ] || fail "$s3_origin gives back other data than it was sent."; }) ||
    { s3 DELETE "$key" '' 2>/dev/null; exit 1; }
  s3 DELETE "$key" ''
)`;

/** What `fail` said last, or else the end of the output. */
export function causeIn(output: string): string {
  return redact([...output.matchAll(/^error: (.*)$/gm)].at(-1)?.[1] ?? lastLines(output, 3));
}

/** Runs a script that uses `defineS3` on a machine. The credentials stay in that script's memory. */
export async function withS3(cluster: Cluster, bucket: Bucket, host: Host, step: string, use: Script): Promise<string> {
  const script = lines([startWork, await s3Variables(cluster, bucket), defineS3, use]);
  const { code, stdout, stderr } = await host.attempt(step, script);
  if (code === 0) return stdout;
  throw backupFailed(causeIn(stderr), host.address);
}
