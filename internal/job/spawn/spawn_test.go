package spawn

import (
	"slices"
	"strings"
	"testing"
)

func TestParentsThatSeeTheSameGPUsDivideThem(t *testing.T) {
	for _, c := range []struct {
		gpus         []string // a letter for each
		hostOf, want []int
	}{
		{[]string{"abcd", "efg"}, []int{0, 1}, []int{4, 3}},
		{[]string{"abcd", "efgh"}, []int{0, 0}, []int{4, 4}},
		{[]string{"abc", "abc", "abc"}, []int{0, 1, 0}, []int{2, 3, 1}},
		{[]string{"a", "a"}, []int{0, 0}, []int{1, 0}},
	} {
		var all []offer
		for _, gpus := range c.gpus {
			all = append(all, offer{Count: All, GPUs: strings.Split(gpus, "")})
		}
		if got := counts(all, c.hostOf); !slices.Equal(got, c.want) {
			t.Errorf("%q on hosts %v: got %v, want %v", c.gpus, c.hostOf, got, c.want)
		}
	}
}
