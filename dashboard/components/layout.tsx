import type { ComponentChildren, VNode } from "preact";
import { useEffect } from "preact/hooks";
import type { Tone } from "./badge.js";

export interface Link {
  href: string;
  label: string;
}

export const HOME: Link = { href: "/", label: "Deployments" };

interface HeadingProps {
  title: string;
  trail?: Link[];
  badge?: ComponentChildren;
  /** The page's actions. */
  children?: ComponentChildren;
}

export function Heading({ title, trail, badge, children }: HeadingProps): VNode {
  useEffect(() => {
    document.title = `${title} · kubewright`;
  }, [title]);
  return (
    <div class="heading">
      <div>
        {trail && (
          <nav class="trail" aria-label="Breadcrumb">
            {trail.map(({ href, label }) => (
              <a key={href} href={href}>
                {label}
              </a>
            ))}
          </nav>
        )}
        <div class="row">
          <h1>{title}</h1>
          {badge}
        </div>
      </div>
      <div class="row">{children}</div>
    </div>
  );
}

export function Card(props: { title: string; tools?: ComponentChildren; children: ComponentChildren }): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.tools && <div class="row">{props.tools}</div>}
      </header>
      {props.children}
    </section>
  );
}

export function Empty(props: { title?: string; text: string; children?: ComponentChildren }): VNode {
  return (
    <div class="empty">
      {props.title && <h2>{props.title}</h2>}
      <p>{props.text}</p>
      {props.children}
    </div>
  );
}

export interface Fact {
  name: string;
  /** A fact with no value is left out. */
  value: ComponentChildren;
  tone?: Tone;
}

export function Facts({ facts }: { facts: Fact[] }): VNode {
  return (
    <dl class="card facts">
      {facts
        .filter(({ value }) => value !== undefined)
        .map(({ name, value, tone }) => (
          <div key={name}>
            <dt>{name}</dt>
            <dd data-tone={tone}>{value}</dd>
          </div>
        ))}
    </dl>
  );
}
