package cli

import (
	"strings"
	"testing"

	"gocomm/internal/results"
)

func TestExpectIsReadAsTyped(t *testing.T) {
	if got, err := parseExpected("GPUs=8, nics = 4,nvlinks=18,nic_gbps=2.5"); err != nil || got != (results.Expected{GPUs: 8, NICs: 4, NVLinks: 18, NICGigabits: 2.5}) {
		t.Error(got, err)
	}
	for text, want := range map[string]string{
		"": "not a list", "8": "not a list", "gpu=8": "did you mean gpus", "gpus=8,gpus=4": "twice", "gpus=0": "above 0", "gpus=nan": "above 0",
		"nics=1e30": "above 0", "nic-gbps=400G": "no unit", "gpus=7.5": "whole",
	} {
		if _, err := parseExpected(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}
