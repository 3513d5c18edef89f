// The API reference, drawn from the server's own OpenAPI description.

import { element } from "./dom.js";

const api = await (await fetch("openapi.json")).json();

/** Descriptions mark code with backticks. */
const prose = (text = "") => text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));

function typeOf(schema = {}) {
  const name = schema.$ref?.split("/").at(-1);
  if (name) return element("a", { href: `#${name}` }, name);
  if (schema.anyOf) return schema.anyOf.map((option, index) => [index > 0 && " or ", typeOf(option)]);
  if (schema.items) return ["list of ", typeOf(schema.items)];
  return schema.enum?.join(", ") ?? schema.type;
}

function field(name, schema, required) {
  const fallback = schema.default === undefined ? "" : ` Default: ${JSON.stringify(schema.default)}.`;
  const cells = [[element("code", {}, name), !required && " (optional)"], typeOf(schema), [prose(schema.description), fallback]];
  return element("tr", {}, cells.map((cell) => element("td", {}, cell)));
}

const bodies = (title, content = {}) =>
  Object.entries(content).map(([media, { schema }]) => element("p", {}, `${title} ${media} `, typeOf(schema)));

const operation = (path, method, { description, parameters = [], requestBody, responses }) =>
  element(
    "section",
    {},
    element("h3", {}, `${method.toUpperCase()} ${path}`),
    element("p", {}, prose(description)),
    element("table", {}, parameters.map(({ name, schema, required }) => field(name, schema, required))),
    bodies("Takes", requestBody?.content),
    bodies("Returns", responses[200].content),
  );

const model = (name, { description, properties = {}, required = [] }) =>
  element(
    "section",
    { id: name },
    element("h3", {}, name),
    element("p", {}, prose(description)),
    element("table", {}, Object.entries(properties).map(([key, schema]) => field(key, schema, required.includes(key)))),
  );

document.querySelector("main").append(
  element("h1", {}, `${api.info.title} HTTP API`),
  element("p", {}, prose(api.info.description)),
  ...Object.entries(api.paths).flatMap(([path, methods]) => Object.entries(methods).map((entry) => operation(path, ...entry))),
  element("h2", {}, "Objects"),
  ...Object.entries(api.components.schemas).map((entry) => model(...entry)),
);
