/** The parameter types of `defineWorkflow`. They make a misspelt node or field a compile error. */

import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import type { DynamicStructuredTool } from "@langchain/core/tools";
import type { z } from "zod";
import type { AnyZod, JsonSchema } from "./data/fields.js";
import type { Guard } from "./guards.js";
import type { Permissions } from "./permissions.js";
import type { Agent, Spec, Terminal } from "./schema.js";
import type { AnyTool, ToolContext } from "./tool.js";
import type { Json } from "./values.js";

interface ShortTypes {
  string: string;
  number: number;
  boolean: boolean;
  "string[]": string[];
}

type FieldType = AnyZod | keyof ShortTypes | JsonSchema;

/** A zod object, or a type for each field. */
export type FieldTypes = (AnyZod & { shape: object }) | Readonly<Record<string, FieldType>>;

type Shape<F> = F extends AnyZod & { shape: infer S } ? S : F;
type Value<T> =
  T extends AnyZod<infer Output> ? Output : T extends keyof ShortTypes ? ShortTypes[T] : unknown;
type Given<T> = T extends AnyZod ? z.input<T> : Value<T>;
type Optional = { _zod: { optin: "optional" | "defaulted" } } | (JsonSchema & { default: {} | null });
type Flat<T> = { -readonly [K in keyof T]: T[K] } & {};

export type Values<F> = Flat<{ [K in keyof Shape<F>]: Value<Shape<F>[K]> }>;

export type InputOf<F, S = Shape<F>> = Flat<
  { [K in keyof S as S[K] extends Optional ? never : K]: Given<S[K]> } & {
    [K in keyof S as S[K] extends Optional ? K : never]?: Given<S[K]>;
  }
>;

/** Adds the optional `files` input to a workflow that takes a goal. */
export type WithFiles<Input> = "goal" extends keyof Input
  ? "files" extends keyof Input
    ? Input
    : Flat<Input & { files?: readonly string[] }>
  : Input;

type Path<Scope> = (keyof Scope & string) | `${keyof Scope & string}.${string}`;
type OneOrMore<T> = T | readonly T[];

export interface RouteDefinition<Scope, Target, Budget extends string> {
  /** A node, or `done`, `exhausted` or `failed`. */
  to: Target;
  /** The route matches only if this guard holds. */
  when?: Guard<Path<Scope>, Budget>;
  /** Takes one trip from this budget. The route does not match once the budget is empty. */
  spend?: Budget;
  /** Fields to set if this route is taken, as templates. */
  set?: { [K in keyof Scope]?: Json };
  /** The reason for the route log, as a template. */
  why?: string;
  /** The field with a model's proposal that this route overrides. The route log shows the proposal. */
  overrides?: Path<Scope>;
}

export interface AgentDefinition extends Omit<Agent, "tools" | "format" | "endpoint"> {
  tools?: readonly (string | AnyTool | Workflow)[];
  /** The type of the JSON that the agent must reply with. */
  format?: FieldType;
}

type Templates = Readonly<Record<string, Json>>;
type WorkflowToolDefinition = { call: string | Workflow; options?: Templates; maxUses?: number };

/** The second argument of a code node's function. */
export interface CodeContext {
  /** A chat model whose requests count against `maxCalls` and the run's caps. It fails if there is no `maxCalls`. */
  model: BaseChatModel & Required<Pick<BaseChatModel, "bindTools">>;
  /** The node's tools, in its order. Their calls are journaled, and need permission or approval as an agent's do. */
  tools: DynamicStructuredTool[];
  /** Aborts when the step ends or is stopped, as by a cap, a wait or a cancel. */
  signal: AbortSignal;
  /** The `data` of the run's context. No model sees it. */
  data: Json | undefined;
}

interface WorkDefinition<Scope> {
  /** An agent's name, or an inline agent. With `name` and no `system`, it overrides parts of that agent. */
  agent?: string | AgentDefinition;
  /** What the agent is asked, as a template. */
  prompt?: string;
  /** The tools and workflows that the agent may call, in place of its own list, or the code's tools. `*` is a wildcard. */
  tools?: readonly (string | AnyTool | Workflow)[];
  /** Workflows that the agent may call as tools, by tool name. `maxUses` is per step, and 3 by default. */
  workflows?: Readonly<Record<string, string | WorkflowToolDefinition>>;
  /** Narrows what the agent, the code or the called workflow may do. */
  permissions?: Permissions;
  /** Tools that must have succeeded before the agent's answer counts. */
  requires?: readonly string[];
  /**
   * Checks the agent's sources and quotations against the passages that the run has retrieved. What fails is repaired
   * once, and then makes the run `partial`. `"filter"` only removes invented sources, with no repair and no failure.
   */
  cites?: boolean | "filter";
  /** The most replies in the agent's tool loop, 6 by default. */
  maxTurns?: number;
  /** The most bytes that the prompt shows of each of these placeholders. A limit here lowers the plan's ceiling. */
  maxBytes?: Readonly<Record<string, number>>;
  /** The most bytes of tool results that the agent is shown in one turn. It can page through the rest. */
  maxResultBytes?: number;
  /** Nodes whose agents this one is told about, by name and description. */
  peers?: readonly string[];
  /** A list of earlier `{ role, content }` messages for the agent. */
  messages?: Path<Scope>;
  /** Whether to show the thread's earlier messages. On by default for an agent, except in a map or a call. */
  history?: boolean;
  /** The most model calls that the code makes in one step. Without it, the code has no model. */
  maxCalls?: number;
  /** The name of the code's model. */
  model?: string;
  /** How much the code's model reasons. */
  effort?: Agent["effort"];
  /** The workflow to run as a child, or its name. */
  call?: string | Workflow;
  /** The options of a workflow that is called by name. */
  options?: Templates;
  /** A question for a person, as a template. The run waits for the answer. */
  ask?: string;
  /** The arguments of the tool or the child, as templates. */
  args?: Templates;
}

/** The keys that take a function, which must return a `Result`. */
interface Functions<Scope, Result> {
  /** The tool that the graph calls. A function gets `args`, or a copy of every field if there are none. */
  tool?: string | AnyTool | ((fields: Scope, context: ToolContext) => Result | PromiseLike<Result>);
  /** A function that gets a copy of every field. It must be safe to run again, which it does after any stop. */
  code?: (fields: Scope, context: CodeContext) => Result | PromiseLike<Result>;
}

/** What a function may return for a field. A result is copied, so its lists may be read-only. */
type Returned<T> = T extends object ? { readonly [K in keyof T]: Returned<T[K]> } : T;
type Writable<S> = { [K in keyof Shape<S> & string]: Returned<Given<Shape<S>[K]>> };
type ElementOf<List> = NonNullable<List> extends readonly (infer Element)[] ? Element : unknown;
type ListsOf<Scope> = {
  [K in keyof Scope]-?: NonNullable<Scope[K]> extends readonly unknown[] ? K : never;
}[keyof Scope];

/** The fields that can take a value. `writes` may be any of them, as where a condition chooses it. */
type FieldsFor<State, Value> = { [F in keyof State]: [Value] extends [State[F]] ? F : never }[keyof State];

/** Ties the result of a node's or a branch's function to the fields that it writes. */
type Writing<Scope, State, Field extends keyof State = keyof State> =
  | {
      [F in Field]: { writes: FieldsFor<State, State[F]> | readonly [F] } & Functions<Scope, State[F]>;
    }[Field]
  | ({ writes: readonly Field[] } & Functions<Scope, Partial<State>>)
  | ({ writes?: OneOrMore<Field> } & Functions<Scope, never>);

type Appending<Scope, State> = {
  [F in keyof State]: { writes?: undefined; appends: F } & Functions<Scope, ElementOf<State[F]>>;
}[keyof State];

type Discarding<Scope> = { writes?: undefined; appends?: undefined } & Functions<Scope, unknown>;

/** Gives a map's function the type of its list's items, and ties its result to the `value` of the written list. */
type Mapping<Scope, State, List = ListsOf<Scope>> =
  | {
      [L in List & keyof Scope]: { map: L } & EachWriting<Scope & { item: ElementOf<Scope[L]> }, State>;
    }[List & keyof Scope]
  | ({ map: Exclude<Path<Scope>, List> } & EachWriting<Scope & { item: unknown }, State>);

type EachWriting<Scope, State, List extends keyof State = ListsOf<State>> =
  | { [F in List]: { writes: F } & Each<Scope, ValueOf<ElementOf<State[F]>>> }[List]
  | ({ writes?: Exclude<keyof State, List> | readonly (keyof State)[] } & Each<Scope, unknown>);

type ValueOf<Result> = Result extends { value?: infer Value } ? Value : unknown;

interface Each<Scope, Result> {
  /** The work for one `{{item}}`, and the type of its result: text by default. */
  each?: WorkDefinition<Scope> & Functions<Scope, Result> & { returns?: FieldType };
}

type BranchDefinition<Scope, State> = WorkDefinition<Scope> & { returns?: FieldType } & (
    | Writing<Scope, State>
    | Discarding<Scope>
  );

export type NodeDefinition<Scope, State, Name, Budget extends string> = NodeKeys<Scope, State, Name, Budget> &
  (
    | ({ map?: undefined } & (Writing<Scope, State> | Appending<Scope, State> | Discarding<Scope>))
    | Mapping<Scope, State>
  );

interface NodeKeys<Scope, State, Name, Budget extends string, Field extends keyof State = keyof State>
  extends WorkDefinition<Scope> {
  /** The list to work through. */
  map?: Path<Scope>;
  /** A longer list fails the step. 1,000 by default. */
  maxItems?: number;
  /** Branches to run in parallel, by name. Each branch can write its own fields. */
  parallel?: Readonly<Record<string, BranchDefinition<Scope, State>>>;
  /** How many items or branches run at once, 10 by default. */
  concurrency?: number;
  /** The minimum share of each cap that the map leaves for later nodes. With `none` it leaves nothing, but still hands on its results at a cap. */
  reserve?: number | "none";
  /** Writes the items' results to the run's `out` folder or table. */
  save?: boolean;
  /** The node does its work only if this guard holds. Otherwise it only routes. */
  when?: Guard<Path<Scope>, Budget>;
  /** The field that takes the result, or several that take the keys of an object. */
  writes?: OneOrMore<Field>;
  /** The list that the result is added to. */
  appends?: Field;
  /** Other fields to set once the result is stored, as templates. `null` unsets one. */
  set?: { [K in Field]?: Json };
  /** Values to add to other lists, as templates. */
  add?: { [K in Field]?: Json };
  /** Where to go next. The first route that matches is taken. */
  next: OneOrMore<Name | Terminal | RouteDefinition<Scope, Name | Terminal, Budget>>;
  /** Where to go if the step fails. Without it the run fails. */
  onError?: OneOrMore<Name | Terminal | RouteDefinition<Scope, Name | Terminal, Budget>>;
  /** If true, a failure of this node shows in the route log but does not make the run `partial`. */
  optional?: boolean;
}

export interface WorkflowDefinition<I, S, O, Name extends string, Budget extends string> {
  name: string;
  description?: string;
  /** What a caller gives. A field is required unless it is optional or has a default. */
  input?: I;
  /** What the nodes write. */
  state?: S;
  /** The field that a run returns. Given several, the run returns the first that is not empty. */
  output: O | readonly O[];
  /** For each budget, the total number of trips along the routes that spend it. */
  budgets?: Readonly<Record<Budget, number>>;
  /** Fields that keep their values from the thread's previous run of this workflow. */
  carry?: NoInfer<OneOrMore<keyof Values<S> & string>>;
  /** Narrows what the workflow's nodes, and the workflows that they call, may do. */
  permissions?: Permissions;
  start: NoInfer<Name>;
  nodes: {
    [N in Name]: NoInfer<NodeDefinition<Values<I> & Values<S>, Writable<S>, Name, Budget>>;
  };
}

/** A checked workflow, ready for `compile` or `run`. */
export interface Workflow<Input = never, Output = unknown> {
  /** The workflow as JSON, which is what a run stores. */
  readonly spec: Spec;
  /** The tools that the definition held as code. The spec names them. */
  readonly tools: readonly AnyTool[];
  /** The file that it was read from, if it was. */
  readonly file?: string;
  /** Carries the types, and is never set. */
  readonly types?: (input: Input) => Output;
}
