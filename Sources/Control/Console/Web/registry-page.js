import { isForWantOfRegistry } from "./api.js";
import { element, setText } from "./dom.js";

/** A page whose `content` is filled by `list`. Without a registry it says that the gateway keeps no `things`. */
export function registryPage(things, content, list) {
  const absence = element("p", { class: "notice plain", role: "status" });
  const advice = `This gateway keeps no ${things}. Add a registry to its configuration, and restart it.`;

  async function load(signal) {
    try {
      await list(signal);
      content.hidden = false;
    } catch (error) {
      if (!isForWantOfRegistry(error)) throw error;
      content.hidden = true;
    }
    setText(absence, content.hidden ? advice : "");
  }
  return { nodes: [absence, content], load };
}
