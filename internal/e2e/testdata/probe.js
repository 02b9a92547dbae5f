// Runs after a report's own script, acts as a reader would, and writes what it saw into the page.
const seen = { Errors: window.errors };
const hover = (element, clientX, clientY) => {
  element.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
  return tip.hidden ? "" : tip.textContent;
};
const dot = document.querySelectorAll(".chart .dot")[1], at = dot.getBoundingClientRect();
seen.ChartTip = hover(dot.ownerSVGElement, at.x + at.width / 2, at.y);

// The map has three cells of 56 pixels each way, within a canvas that is as wide as its key.
const heat = document.querySelector(".heat"), box = heat.getBoundingClientRect(), x = box.width - 38, y = box.height - 52;
seen.HeatTips = [hover(heat, box.x + x, box.y + y - 56), hover(heat, box.x + x - 112, box.y + y), hover(heat, box.x + x, box.y + y)];
const colour = (x, y) => heat.getContext("2d").getImageData(x, y, 1, 1).data.join();
seen.Colours = new Set([colour(x, y), colour(x, y - 56), colour(x - 56, y - 112)]).size;

seen.Background = getComputedStyle(document.body).backgroundColor;
seen.First = document.querySelector("section").innerText;
seen.Text = document.body.textContent;
seen.Loaded = performance.getEntriesByType("resource").length;
seen.Foreign = document.querySelectorAll("img, iframe, link, [src], [href], [onerror]").length;
seen.Overflows = document.documentElement.scrollWidth > innerWidth;
document.body.textContent = "seen:" + encodeURIComponent(JSON.stringify(seen)) + ":seen";
