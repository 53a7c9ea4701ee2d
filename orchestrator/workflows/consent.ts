/** What cannot be undone is named, and then agreed to. The CLI, the API and the dashboard all go through `obtain`. */
import pLimit from "p-limit";
import { KubewrightError, type Problem } from "../../plugin/errors.js";

/** How to reach the user who asked for an execution. */
export interface User {
  /** Returns the name that the user gave for these losses, or nothing if there is no way to ask. */
  confirm(losses: string[]): Promise<string | undefined>;
  /** How to agree, in the terms of the CLI or the API. */
  advice: string;
}

/** The problem `not-confirmed`. */
export interface Refusal extends Problem {
  losses: string[];
}

const NOBODY: User = { confirm: () => Promise.resolve(undefined), advice: "Start it yourself, and confirm it." };

/** What the user has agreed to in one run of an execution. */
export class Consent {
  readonly agreed = new Set<string>();
  readonly #oneAtATime = pLimit(1);

  constructor(
    private readonly deploymentId: string,
    private readonly user = NOBODY,
  ) {}

  /** Returns the losses that are new, once the user has given the deployment's name for them. Otherwise it throws. */
  obtain(found: string[]): Promise<string[]> {
    return this.#oneAtATime(async () => {
      const losses = [...new Set(found)].filter((loss) => !this.agreed.has(loss));
      if (losses.length > 0 && (await this.user.confirm(losses)) !== this.deploymentId) {
        const message = ["Not confirmed, so none of this was done:", ...losses.map((loss) => `  - ${loss}`)].join("\n");
        const refusal: Refusal = { code: "not-confirmed", message, advice: this.user.advice, losses };
        throw new KubewrightError(refusal);
      }
      for (const loss of losses) this.agreed.add(loss);
      return losses;
    });
  }
}
