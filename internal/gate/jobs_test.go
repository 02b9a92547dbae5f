package gate

import (
	"testing"

	"gocomm/internal/result"
)

func TestJobsWithUnknownHostsAreNotLaunchesOfOne(t *testing.T) {
	all := sites([]result.Document{{Source: &result.Source{Job: "job 1"}}, {Source: &result.Source{Job: "job 2"}}})
	if len(all) != 2 || all[1].name != "job 2" {
		t.Errorf("%+v", all)
	}
}
