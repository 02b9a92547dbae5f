package curve

import (
	"fmt"
	"math"
	"strings"
	"testing"
)

const mixed = `routine,type,placement,group_size,ALGO,bytes,time_us
allreduce,float32,out,8,Default,100,1
allreduce,float32,in,8,Default,100,2
allreduce,bfloat16,in,8,Default,100,3
allgather,int8,in,8,Default,100,4
allgather,int8,in,64,Default,100,5
broadcast,int8,in,8,Ring,100,6
broadcast,int8,in,8,Tree,100,7
reduce,int8,in,8,Default,100,90
reduce,int8,in,8,Default,100,7
reduce,int8,in,8,Default,100,8
`

func pick(text string, required, preferred Key) (*Curve, []string, error) {
	set, err := Read(strings.NewReader(text), Key{})
	if err != nil {
		return nil, nil, err
	}
	return set.Pick(required.canonical(), preferred)
}

func TestPick(t *testing.T) {
	for _, c := range []struct {
		required, preferred Key
		want                string // the time for 100 bytes and the notes, or the error
	}{
		{Key{}, Key{}, "choose one with --routine: allreduce, allgather, broadcast, reduce"},
		{Key{Routine: "All_Reduce"}, Key{}, "3 [note: the model has in-place and out-of-place curves. Using in-place; --placement changes that " +
			"note: the model has curves that differ in dtype (float32, bfloat16). Using bfloat16; --dtype changes that]"},
		{Key{Routine: "allreduce", Placement: "out"}, Key{}, "1 []"},
		{Key{Routine: "allreduce", Placement: "in", DType: "float"}, Key{}, "2 []"},
		{Key{Placement: "in"}, Key{Routine: "allreduce", DType: "float32"}, "2 []"},
		{Key{Routine: "allgather"}, Key{}, "choose one with --group-size: 8, 64"},
		{Key{Routine: "allgather"}, Key{GroupSize: "32"}, "5 []"},
		{Key{Routine: "allgather", GroupSize: "32"}, Key{}, "no curve with group-size 32, only 8, 64"},
		{Key{Routine: "broadcast"}, Key{}, "choose one with --algo: ring, tree"},
		{Key{Algo: "TREE"}, Key{}, "7 []"},
		{Key{Routine: "reduce"}, Key{}, "8 []"},
		{Key{Routine: "alltoall"}, Key{}, "no curve with routine alltoall"},
	} {
		curve, notes, err := pick(mixed, c.required, c.preferred)
		if err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.required, err, c.want)
		} else if err == nil && fmt.Sprint(curve.Predict(100), notes) != c.want {
			t.Errorf("%q: got %v %v, want %s", c.required, curve.Predict(100), notes, c.want)
		}
	}
}

func TestTensorsShareACurveOnlyIfTheyMoveAlike(t *testing.T) {
	const shapes = "routine,shape,bytes,time_us\nsplit-last,8x2,64,9\nsplit-last,2x8,64,1\nsplit-last,2x2x8,128,3\n" +
		"split-first,8x2,64,1\nsplit-first,4x8,128,3\n"
	if _, _, err := pick(shapes, Key{Routine: "split-last"}, Key{}); err == nil || !strings.HasSuffix(err.Error(), "--last-axis: 2, 8") {
		t.Errorf("got %v", err)
	}
	for _, key := range []Key{{Routine: "split-last", LastAxis: "8"}, {Routine: "split-first"}} {
		if c, _, err := pick(shapes, key, Key{}); err != nil || c.Predict(96) != 2 {
			t.Errorf("%q: got %v, %v", key, c, err)
		}
	}
}

func TestABareCurveServesAnyRoutineAndKeepsItsSteps(t *testing.T) {
	c, _, err := pick("bytes,time_us\n10,1\n10,5\n20,15\n", Key{Routine: "allgather", GroupSize: "8"}, Key{})
	if err != nil || c.Predict(10) != 1 || c.Predict(11) != 6 {
		t.Errorf("got %v, %v", c, err)
	}
}

const profile = `{"schema": 1, "kind": "profile", "complete": true,
"models": [{"routine": "allgather", "alpha_us": 0.4, "beta_us_per_gb": 180000}],
"results": [{"routine": "allgather", "bytes": 8, "time_us": 1}, {"routine": "allreduce", "bytes": 1000, "time_us": 2}]}`

func TestAProfilesOwnConstantsWin(t *testing.T) {
	for routine, want := range map[string][2]float64{"allgather": {0.4, 180000}, "allreduce": {2, 2e6}} {
		if c, _, err := pick(profile, Key{Routine: routine}, Key{}); err != nil || [2]float64{c.Alpha, c.Beta} != want {
			t.Errorf("%s: got %+v, %v", routine, c, err)
		}
	}
}

func TestUnusableModelsAreRefused(t *testing.T) {
	for want, text := range map[string]string{
		"empty: it has no results": `{"schema": 1, "results": []}`,
		"empty: it has no time":    "bytes,time_us\n0,0\n",
		"mixes runs":               "backend,bytes,time_us\nmpi,8,1\nnccl,8,1\n",
		"out of range":             strings.Replace(profile, "0.4", "-1", 1),
	} {
		if _, _, err := pick(text, Key{Routine: "allgather"}, Key{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func FuzzAModelGivesTimesOrOneLine(f *testing.F) {
	f.Add(mixed, int64(1)<<50)
	f.Add(profile, int64(3))
	f.Add("bytes;time_us\n1K;2,5\n2K;1\n", int64(4096))
	f.Fuzz(func(t *testing.T, text string, size int64) {
		c, _, err := pick(text, Key{}, Key{Routine: "allgather", GroupSize: "8"})
		if err != nil {
			if strings.Contains(err.Error(), "\n") {
				t.Fatalf("more than a line: %v", err)
			}
			return
		}
		for _, time := range []float64{c.Predict(size), c.Alpha, c.Beta} {
			if !(time >= 0) || math.IsInf(time, 0) {
				t.Fatalf("%v from %s", time, c.Summary())
			}
		}
	})
}
