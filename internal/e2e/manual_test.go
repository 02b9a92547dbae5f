package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func anchors(page []byte) (all []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllSubmatch(page, -1) {
		plain := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(string(heading[1])), "")
		all = append(all, strings.ReplaceAll(plain, " ", "-"))
	}
	return all
}

func TestTheManualsLinksLeadSomewhere(t *testing.T) {
	pages, _ := filepath.Glob(root + "/docs/*.md")
	for _, page := range append(pages, root+"/README.md") {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)#?([^):]*)\)`).FindAllStringSubmatch(string(readFile(t, page)), -1) {
			target := page
			if link[1] != "" {
				target = filepath.Join(filepath.Dir(page), link[1])
			}
			text, err := os.ReadFile(target)
			if err != nil || link[1]+link[2] == "" || link[2] != "" && !slices.Contains(anchors(text), link[2]) {
				t.Errorf("%s: %s leads nowhere", filepath.Base(page), link[0])
			}
		}
	}
}

// The examples run in order in one folder, with a launch on a cluster cut down to two ranks and a small size.
func TestTheREADMEsExamples(t *testing.T) {
	example := regexp.MustCompile(`(?m)^    (?:mpirun -np (\d+) |(srun) .*?)?\./gocomm ([^#\n]*)`)
	examples := example.FindAllStringSubmatch(string(readFile(t, root+"/README.md")), -1)
	if len(examples) < 5 {
		t.Fatalf("found only %q", examples)
	}
	t.Chdir(t.TempDir())
	for _, match := range examples {
		l := launch{args: strings.Replace(match[3], "-b 8 -e 8G", "-b 64 -e 64", 1)}
		if match[1] != "" {
			l.ranks = 2
		} else if match[2] != "" {
			l.ranks, l.hosts = 2, 2
		}
		// A verdict on this machine's speed is no fault of the example.
		if o := l.run(t); o.code != 0 && o.code != 7 && !strings.HasPrefix(o.stdout, "inconclusive: ") || o.stdout == "" {
			o.fatalf("%s failed", match[0])
		}
	}
}
