package gate

import (
	"testing"

	"gocomm/internal/results"
)

func TestJobsWithUnknownHostsAreNotLaunchesOfOne(t *testing.T) {
	all := hostSets([]results.Document{{Source: &results.Source{Job: "job 1"}}, {Source: &results.Source{Job: "job 2"}}})
	if len(all) != 2 || all[1].name != "job 2" {
		t.Errorf("%+v", all)
	}
}
