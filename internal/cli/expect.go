package cli

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

const expectExample = "gpus=8,nics=8,nvlinks=18,nic-gbps=400"

// parseExpected reads the values of --expect.
func parseExpected(text string) (want results.Expected, err error) {
	counts := map[string]*int{"gpus": &want.GPUs, "nics": &want.NICs, "nvlinks": &want.NVLinks}
	given := map[string]bool{}
	for item := range strings.SplitSeq(text, ",") {
		name, value, isPair := strings.Cut(item, "=")
		name = strings.ReplaceAll(strings.ToLower(strings.TrimSpace(name)), "_", "-")
		number, err := strconv.ParseFloat(strings.TrimSpace(value), 64)
		switch {
		case !isPair:
			return want, fmt.Errorf("%q is not a list such as %s", text, expectExample)
		case counts[name] == nil && name != "nic-gbps":
			return want, fmt.Errorf("%q is not gpus, nics, nvlinks or nic-gbps%s", name, words.Hint(name, []string{"gpus", "nics", "nvlinks", "nic-gbps"}))
		case given[name]:
			return want, fmt.Errorf("%s is given twice", name)
		case err != nil || !(number > 0 && number <= math.MaxInt32):
			return want, fmt.Errorf("%q needs a number above 0 with no unit, as in %s", item, expectExample)
		case name == "nic-gbps":
			want.NICGigabits = number
		case number != math.Trunc(number):
			return want, fmt.Errorf("%q needs a whole number", item)
		default:
			*counts[name] = int(number)
		}
		given[name] = true
	}
	return want, nil
}
