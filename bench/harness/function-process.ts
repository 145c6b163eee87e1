import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import type { Reply, Request, Usage } from './host.ts';

export interface ProcessOptions {
  readonly host: string;
  readonly bundle: string;
  readonly eventFile: string;
  readonly env: NodeJS.ProcessEnv;
  readonly memoryMb: number;
  readonly nodeFlags?: readonly string[];
}

/** Lambda's runtime sizes V8's heap from the function's memory: a tenth for new objects, the rest for old. */
function heapFlags(memoryMb: number): string[] {
  const young = Math.floor(memoryMb / 10);
  return [`--max-semi-space-size=${young >> 1}`, `--max-old-space-size=${memoryMb - young}`];
}

/** One function instance in a process of its own, so that its CPU time and memory are its alone. */
export class FunctionProcess {
  /** What loading the bundle took. */
  readonly loaded: Promise<Usage>;
  readonly #child: ChildProcess;
  #round = 0;

  constructor({ host, bundle, eventFile, env, memoryMb, nodeFlags = [] }: ProcessOptions) {
    const execArgv = [...heapFlags(memoryMb), ...nodeFlags];
    this.#child = fork(host, [bundle, eventFile], {
      env: { ...env, AWS_LAMBDA_FUNCTION_MEMORY_SIZE: String(memoryMb) },
      execArgv,
      stdio: ['ignore', 'ignore', 'inherit', 'ipc'],
    });
    this.loaded = this.#nextReply();
  }

  async invoke(request: Partial<Request> = {}): Promise<Usage> {
    await this.loaded;
    this.#child.send({ round: this.#round++, ...request });
    return this.#nextReply();
  }

  async stop(): Promise<void> {
    if (!this.#child.connected) return;
    this.#child.disconnect();
    await once(this.#child, 'exit');
  }

  #nextReply(): Promise<Usage> {
    return new Promise((resolve, reject) => {
      const died = (code: unknown, signal: unknown): void => reject(new Error(`A function died (${signal ?? code}).`));
      this.#child.once('exit', died).once('message', (reply: Reply) => {
        this.#child.off('exit', died);
        if ('error' in reply) reject(new Error(`A function failed: ${reply.error}`));
        else resolve(reply);
      });
    });
  }
}
