package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const markup = `</script><img src=x onerror=alert(1)>"'&`

type seen struct {
	Errors, HeatTips                  []string
	ChartTip, Background, First, Text string
	Colours, Loaded, Foreign          int
	Overflows                         bool
}

// browse opens a page with a probe script in it. No name resolves, so nothing can reach a network.
func browse(t *testing.T, page, probe string, dark bool) (s seen) {
	dir := t.TempDir()
	page = strings.Replace(page, "<body>", `<body><script>errors = []; onerror = (e) => errors.push(e); alert = onerror</script>`, 1)
	page = strings.Replace(page, "</body>", "<script>"+string(readFile(t, probe))+"</script></body>", 1)
	ctx, cancel := context.WithTimeout(t.Context(), hangLimit)
	defer cancel()
	dom, err := exec.CommandContext(ctx, program(t, "chromium"), "--headless", "--no-sandbox", "--disable-gpu", "--disable-dev-shm-usage",
		"--disable-background-networking", "--disable-component-update", "--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND",
		"--user-data-dir="+dir, "--window-size=1200,900", fmt.Sprintf("--blink-settings=preferredColorScheme=%d", map[bool]int{false: 1}[dark]),
		"--dump-dom", "file://"+writeFile(t, filepath.Join(dir, "page.html"), page)).Output()
	found := regexp.MustCompile(`seen:(%7B.*):seen`).FindSubmatch(dom)
	if err != nil || found == nil {
		t.Fatalf("the probe did not finish: %v\n%s", err, dom)
	}
	text, _ := url.PathUnescape(string(found[1]))
	if err := json.Unmarshal([]byte(text), &s); err != nil {
		t.Fatal(err)
	}
	return s
}

func TestThePageInABrowser(t *testing.T) {
	t.Parallel()
	quoted, _ := json.Marshal(markup)
	check := tempFile(t, fmt.Sprintf(`{"schema": 1, "kind": "check", "verdict": "unhealthy", "suspects": [{"host": %[1]s, "reason": %[1]s}],
		"hosts": [{"name": "a"}, {"name": "b"}, {"name": %[1]s}], "pairs": [{"host_a": "a", "host_b": "b", "busbw_gb_s": 48},
		{"host_a": "b", "host_b": %[1]s, "busbw_gb_s": 40}, {"host_a": "b", "host_b": %[1]s, "busbw_gb_s": 12.345},
		{"host_a": "a", "host_b": %[1]s, "busbw_gb_s": null}]}`, quoted))
	run := tempFile(t, fmt.Sprintf(`{"schema": 1, "complete": true, "nccl_settings": {"NCCL_X": %[1]s}, "results": [
		{"routine": "allreduce", "algo": %[1]s, "bytes": 524288, "time_us": 60, "busbw_gb_s": 8.7381, "ideal_gb_s": 50},
		{"routine": "allreduce", "algo": %[1]s, "bytes": 1048576, "time_us": 81.25, "busbw_gb_s": 12.9056, "ideal_gb_s": 50, "samples_us": [80, 81.25, 90]},
		{"routine": "allreduce", "algo": "Ring", "bytes": 1048576, "time_us": 100, "busbw_gb_s": 10.5}]}`, quoted))
	page := filepath.Join(t.TempDir(), "report.html")
	withoutMPI(t, "report", run, check, "--output", page).succeeds()
	for dark, background := range map[bool]string{false: "rgb(255, 255, 255)", true: "rgb(20, 23, 28)"} {
		s := browse(t, string(readFile(t, page)), "testdata/probe.js", dark)
		for what, holds := range map[string]bool{
			"no errors, and nothing loaded": len(s.Errors) == 0 && s.Loaded == 0 && s.Foreign == 0,
			"the scheme and the width fit":  s.Background == background && !s.Overflows,
			"the verdict comes first":       strings.HasPrefix(s.First, "Verdict: unhealthy") && strings.Count(s.First, markup) == 2,
			"the ideal and the curve's end": strings.Contains(s.Text, "ideal 50.00") && strings.Contains(s.Text, "stopped before its plateau"),
			"slow, fast and blank differ":   s.Colours == 3,
			"the map's cells tell of a pair": slices.Equal(s.HeatTips, []string{
				"b → " + markup + "\n12.345 GB/s", "a → " + markup + "\nfailed", markup + " → " + markup + "\nnot measured",
			}),
			"a size tells of every curve": s.ChartTip ==
				"1 MiB (1048576 B)\n"+markup+": 81.25 µs (80.00 to 90.00), busbw 12.9056 GB/s\nRing: 100 µs, busbw 10.5 GB/s",
		} {
			s.Text = "" // too long to print
			if !holds {
				t.Errorf("dark %v: not so that %s: %+v", dark, what, s)
			}
		}
	}
}

func TestAHeatMapOf512HostsIsSmall(t *testing.T) {
	t.Parallel()
	text := []byte("host_a,host_b,busbw_gb_s\n")
	for i := range 512 * 512 {
		text = fmt.Appendf(text, "gpu-%d,gpu-%d,%v\n", i/512, i%512, 40+float64(i)/7e4)
	}
	page := filepath.Join(t.TempDir(), "map.html")
	withoutMPI(t, "report", tempFile(t, string(text)), "--output", page).succeeds()
	if drawn := string(readFile(t, page)); len(drawn) > 5e6 || !strings.Contains(drawn, "261632 measurements") {
		t.Errorf("the page has %d bytes", len(drawn))
	}
}
