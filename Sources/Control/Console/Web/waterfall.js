import { element } from "./dom.js";
import { duration } from "./format.js";
import { PHASE_KINDS } from "./phases.js";
import { swatch } from "./widgets.js";

export function phaseLegend() {
  const inTunnel = { TLS: " or a tunnel's handshake", Response: " or an open tunnel" };
  const entries = PHASE_KINDS.map(({ label, colour }) => element("span", {}, swatch(colour), label, inTunnel[label]));
  return element("p", { class: "legend phases", "aria-hidden": "true" }, entries);
}

/** A row for each phase, on the scale of the whole task. */
export function waterfall(phases, total) {
  const rows = phases.map((phase) =>
    element(
      "li",
      {},
      element("span", {}, phase.label, phase.isUnfinished && element("small", {}, "unfinished")),
      track([phase], total),
      element("span", { class: "number" }, duration(phase.end - phase.start)),
    ),
  );
  return element("ol", { class: "waterfall" }, rows);
}

export function track(phases, total) {
  const share = (seconds) => `${total ? ((100 * seconds) / total).toFixed(2) : 0}%`;
  const bars = phases.map(({ label, colour, start, end, isUnfinished }) =>
    element("span", {
      class: `bar ${isUnfinished ? "unfinished " : ""}${colour}`,
      title: `${label}: ${duration(end - start)}`,
      style: { left: share(start), width: share(end - start) },
    }),
  );
  return element("span", { class: "track", "aria-hidden": "true" }, bars);
}
