/**
 * The commands that run a script as root, and the markers that separate its output from the login shell's.
 *
 * The login shell sees only a short command in single quotes, without backslashes, `!` or newlines, which sh, fish and
 * tcsh all read alike. That command becomes root, prints a marker, and reads a length and a program from its input.
 * The rest of the input is the script's. With M for the marker, the answer is:
 *
 *   stdout: noise M output M status NEWLINE errors-if-on-a-terminal M noise
 *   stderr: noise M errors M noise
 *
 * A program may tell the shell to stay, and to read another length and program. That one prints its first marker itself.
 */
import { randomBytes } from "node:crypto";
import { lines, raw, sh, type Script } from "./shell.js";

export interface SudoMode {
  password: boolean;
  terminal: boolean;
}

export interface Markers {
  id: string;
  frame: string;
  prompt: string;
}

const PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

export function newMarkers(): Markers {
  const id = randomBytes(12).toString("hex");
  return { id, frame: `kubewright-${id}`, prompt: `password-${id}` };
}

/** The marker is printed in two halves, so that a script which lists processes does not print the marker. */
function printMarker({ id }: Markers): string {
  return `printf %s%s kubewright- ${id}`;
}

const printOnBoth = (markers: Markers): string => `${printMarker(markers)}; ${printMarker(markers)} >&2`;

export function remoteCommand(markers: Markers, { password, terminal }: SudoMode): string {
  // sudo may put a terminal of its own between us and the script, so both are made raw.
  const makeRaw = terminal ? "stty raw -echo -iexten; " : "";
  const begin = terminal ? printMarker(markers) : printOnBoth(markers);
  const run = 'eval "$(dd bs=$n count=1 iflag=fullblock 2>/dev/null)"';
  const load = `${makeRaw}${begin}; stay=1; while [ -n "$stay" ] && read -r n; do stay=; ${run}; done`;
  const sudo = password ? `sudo -S -p password-"$1"` : "sudo -n";
  const elevate = `[ "$(id -u)" = 0 ] && exec /bin/sh -c "$0"; exec ${sudo} /bin/sh -c "$0"`;
  return `/bin/sh -c 'export LC_ALL=C PATH="$PATH:${PATH}"; ${makeRaw}${elevate}' '${load}' ${markers.id}`;
}

/** With Go's default GOGC, kubectl, kubeadm and ctr spend a third of their short lives on collecting garbage. */
export function environment(user: string): Script {
  return sh`HOME=~root; export HOME LC_ALL=C GOGC=400 PATH=${PATH}:"$PATH" SUDO_USER=${user}; unset LANGUAGE; umask 022; cd /`;
}

/** Runs `script` in a shell of its own that reads descriptor 4. printf is built in, so no command line shows it. */
export function underTimeout(script: Script, seconds: number): Script {
  const run = 'kubewright=$(cat); exec <&4 4<&-; eval "$kubewright"';
  return sh`printf %s ${script.text} | timeout -k 5 ${seconds} /bin/sh -euc ${run} sh`;
}

export interface Program {
  script: Script;
  user: string;
  timeoutSeconds: number;
  hasInput: boolean;
}

export interface ShellUse {
  /** Whether the shell has run a program before. */
  isReused?: boolean;
  /** Whether it waits for another afterwards. Never with input, of which an unread rest would be taken for a program. */
  stays?: boolean;
}

export function payload(
  { script, user, timeoutSeconds, hasInput }: Program,
  markers: Markers,
  terminal: boolean,
  { isReused, stays }: ShellUse = {},
): string {
  const mark = raw(printMarker(markers));
  const run = sh`{ ${underTimeout(script, timeoutSeconds)}; } ${raw(hasInput ? "4<&0" : "4</dev/null")}`;
  // A terminal has one output and no end of input: errors are kept for later, and input is base64 up to a dot.
  // The dot after the errors keeps $(...) from dropping their last newline.
  const decode = hasInput && sh`sed -n '/^\.$/q;p' | base64 -d |`;
  const body = terminal
    ? sh`{ errors=$(${decode} { ${run}; } 2>&1 >&3 3>&-; status=$?; printf .; exit $status); } 3>&1
status=$?; errors=\${errors%.}`
    : sh`${run}; status=$?; errors=; ${mark} >&2`;
  // The braces make a program that a dropped connection cut short a syntax error, so no part of it runs.
  const { text } = lines([
    sh`{ ${isReused ? raw(printOnBoth(markers)) : environment(user)}`,
    stays && !hasInput && sh`stay=1`,
    body,
    sh`${mark}; printf '%s\n%s' "$status" "$errors"; ${mark}; }`,
  ]);
  return `${Buffer.byteLength(text)}\n${text}`;
}

export async function* forTerminal(input: AsyncIterable<Buffer | string>): AsyncGenerator<string> {
  for await (const chunk of input) yield `${Buffer.from(chunk).toString("base64")}\n`;
  yield ".\n";
}

/** Cuts a stream at each marker, wherever its chunks happen to end. */
export class Sections {
  /** How many markers have passed. */
  index = 0;
  private held: Buffer = Buffer.alloc(0);
  private readonly marker: Buffer;

  constructor(
    marker: string,
    private readonly emit: (section: number, data: Buffer) => void,
  ) {
    this.marker = Buffer.from(marker);
  }

  push(chunk: Buffer): void {
    let data = this.held.length > 0 ? Buffer.concat([this.held, chunk]) : chunk;
    for (let at = data.indexOf(this.marker); at >= 0; at = data.indexOf(this.marker)) {
      this.emit(this.index++, data.subarray(0, at));
      data = data.subarray(at + this.marker.length);
    }
    let keep = Math.min(data.length, this.marker.length - 1);
    while (keep > 0 && !data.subarray(-keep).equals(this.marker.subarray(0, keep))) keep--;
    this.held = data.subarray(data.length - keep);
    this.emit(this.index, data.subarray(0, data.length - keep));
  }
}
