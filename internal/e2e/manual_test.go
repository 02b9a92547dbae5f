package e2e

import (
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// The examples run in order in one folder. A launch is cut down to two ranks, and srun's to a small size
// on two simulated hosts. Each must exit with 0, unless its comment says otherwise, as in "# exits with 7".
func readmeExamplesGiveTheirExitCodes(t *testing.T) {
	example := regexp.MustCompile(`(?m)^    (?:(mpirun|srun) .*?)?\./gocomm ([^#\n]*)(?:#.*exits with (\d+))?`)
	examples := example.FindAllStringSubmatch(string(readFile(t, root+"/README.md")), -1)
	if len(examples) < 5 {
		t.Fatalf("found only %q", examples)
	}
	dir := t.TempDir()
	for _, match := range examples {
		launcher, args := match[1], strings.Replace(match[2], "-b 8 -e 8G", "-b 64 -e 64", 1)
		l := launch{args: args}
		switch {
		case launcher == "mpirun":
			l.ranks = 2
		case launcher == "srun" && strings.HasPrefix(args, "check"):
			l = checkOn(2, 2, "", "")
			l.args = args + " " + lenientThresholds
		case launcher == "srun":
			l = onGPU(2, args).across(2)
		}
		l.dir = dir
		want, _ := strconv.Atoi(match[3])
		if o := l.run(t); o.code != want || o.stdout == "" {
			o.fatalf("%s: want exit code %d, and output", strings.TrimSpace(match[0]), want)
		}
	}
}
