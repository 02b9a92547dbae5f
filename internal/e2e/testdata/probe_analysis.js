// Runs after the page's own script, points at every box and cell, and writes what it saw into the page.
const seen = { Errors: window.errors };
seen.HeatTips = [...document.querySelectorAll("[data-tip]")].map((element) => {
  element.dispatchEvent(new PointerEvent("pointermove", { bubbles: true }));
  return tip.hidden ? "" : tip.textContent;
});
seen.Colours = new Set([...document.querySelectorAll("rect[data-tip]")].map((cell) => getComputedStyle(cell).fillOpacity)).size;
seen.First = document.querySelector("section").innerText;
seen.Loaded = performance.getEntriesByType("resource").length;
seen.Foreign = document.querySelectorAll("img, iframe, link, [src], [href], [onerror]").length;
seen.Overflows = document.documentElement.scrollWidth > innerWidth;
document.body.textContent = "seen:" + encodeURIComponent(JSON.stringify(seen)) + ":seen";
