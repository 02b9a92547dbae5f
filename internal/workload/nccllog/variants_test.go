package nccllog

import (
	"fmt"
	"strings"
	"testing"

	"gocomm/internal/coll/dtype"
)

func TestALogGivenTwiceCountsOnce(t *testing.T) {
	const calls = 5000 // several windows
	log := strings.Repeat(sum(first), calls)
	got := convert(log, gzipped(log), log)
	if got.rows() != fmt.Sprint(summed, calls) || len(got.Warnings) != 1 || !strings.Contains(got.Warnings[0], "left out 2 logs with the same text") {
		t.Errorf("%+v", got)
	}
	settings := strings.Repeat("the same on every rank\n", windowSize/10)
	if got := convert(settings+sum(first), settings+sum(second)+sum(second)); got.rows() != summed+"2" || len(got.Warnings) != 0 {
		t.Errorf("logs that only start alike: %+v", got)
	}
}

func TestARankBeforeTheRoutine(t *testing.T) {
	for _, rank := range []string{"[3] ", "[Rank 3] "} {
		got := convert(strings.Repeat(first.call(rank+"Reduce", 8, dtype.Int8)+second.call(rank+"Reduce", 8, dtype.Int8), 3))
		if got.rows() != "reduce,8,int8,2,?,?,8,?,3" || len(got.Warnings) != 0 {
			t.Errorf("%s: %+v", rank, got)
		}
	}
}

func TestTuningLinesWithoutAPrefix(t *testing.T) {
	for _, prefix := range []string{"[0] NCCL INFO ", "NCCL INFO ", ""} {
		got := convert(strings.Repeat(prefix+"4096 Bytes -> Algo 1 proto 2 time 1.500000\n", 3))
		if got.rows() != "?,?,?,?,Ring,Simple,4096,1.500000,3" {
			t.Errorf("%q: %+v", prefix, got)
		}
	}
}

func TestOnlyASendAndARecvOfOneGroupAreOneCall(t *testing.T) {
	// Each word is a group of the first rank's, and the second rank does the opposite.
	for _, c := range []struct {
		groups  string
		step    int
		rows    string
		assumed bool
	}{
		{"s r s r", 1, "send,8,int8,2,?,?,8,?,2 recv,8,int8,2,?,?,8,?,2", false},
		{"sr rs", 1, "sendrecv,8,int8,2,?,?,8,?,2", false},
		{"s s s", 1, "sendrecv,8,int8,2,?,?,8,?,3", false},
		{"s sr sr r", 1, "send,8,int8,2,?,?,8,?,1 sendrecv,8,int8,2,?,?,8,?,2 recv,8,int8,2,?,?,8,?,1", false},
		{"s r s r", 0, "sendrecv,8,int8,2,?,?,8,?,2", true},
	} {
		var log string
		for i, group := range strings.Fields(c.groups) {
			for _, way := range group {
				own, peer := "Send", "Recv"
				if way == 'r' {
					own, peer = peer, own
				}
				log += strings.ReplaceAll(first.call(own, 8, dtype.Int8)+second.call(peer, 8, dtype.Int8), "opCount 1f", fmt.Sprint("opCount ", i*c.step))
			}
		}
		if got := convert(log); got.rows() != c.rows || strings.Contains(fmt.Sprint(got.Warnings), "may be half") != c.assumed {
			t.Errorf("%+v: %+v", c, got)
		}
	}
}
