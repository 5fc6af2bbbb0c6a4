import { badge } from "./widgets.js";

export const VERSIONS = ["SSLv3", "TLSv1.0", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

export function isDeprecated(version) {
  return VERSIONS.indexOf(version) < VERSIONS.indexOf("TLSv1.2");
}

export function versionBadge(version) {
  if (isDeprecated(version)) return badge("warning", `${version} deprecated`);
  return badge(version === VERSIONS.at(-1) ? "good" : "plain", version);
}
