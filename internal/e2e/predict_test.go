package e2e

import (
	"encoding/json"
	"math"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

// withoutMPI runs a command that only reads files, where opening MPI would fail.
func withoutMPI(t *testing.T, args ...string) outcome {
	t.Helper()
	return launch{args: strings.Join(args, " "), env: []string{"GOCOMM_MPI_LIB=" + filepath.Join(built, "absent.so")}}.run(t)
}

func answerOf[T any](o outcome) (answer T) {
	o.t.Helper()
	if err := json.Unmarshal([]byte(o.succeeds().stdout), &answer); err != nil {
		o.fatalf("%v", err)
	}
	return answer
}

func tempFile(t *testing.T, text string) string {
	return writeFile(t, filepath.Join(t.TempDir(), "input"), text)
}

type prediction struct {
	Bytes        int64
	Time         float64 `json:"time_us"`
	Extrapolated bool
}

type predictions struct {
	Schema      int
	Kind        string
	Predictions []prediction
	Total       float64 `json:"total_us"`
}

func TestPredictSizes(t *testing.T) {
	t.Parallel()
	model := tempFile(t, "bytes,time_us\n8,10\n1000,20\n2000,40\n")
	for method, want := range map[string][]prediction{
		"piecewise": {{0, 0, false}, {1500, 30, false}, {4096, 81.92, true}},
		"alphabeta": {{0, 10, false}, {1500, 40, false}, {4096, 91.92, true}},
	} {
		got := answerOf[predictions](withoutMPI(t, "predict 0 1500 --model", model, "4K --format json --method", method))
		if diff := cmp.Diff(predictions{1, "predict", want, 0}, got, cmpopts.EquateApprox(1e-12, 0)); diff != "" {
			t.Error(method, diff)
		}
	}
	if o := withoutMPI(t, "predict 1500 4K --model", model).succeeds(); !strings.HasSuffix(o.stdout, "30.00\n   4096      81.92  extrapolated\n") {
		o.fatalf("not the table")
	}
	withoutMPI(t, "predict 8 --model", tempFile(t, "bytes,time_us\n1M,100\n")).succeeds().saysOnce("starts at 1 MiB")
	withoutMPI(t, "predict --model", model).fails(2, "either sizes or --patternfile")
	withoutMPI(t, "predict 1X --model", model).fails(2, `"1X" is not a size`)
	withoutMPI(t, "predict 1K").fails(2, "--model is missing")
	withoutMPI(t, "predict 1K --model", t.TempDir()).fails(2, "cannot read .* is a directory")
}

func TestAnySavedRunIsAModel(t *testing.T) {
	t.Parallel()
	saved := filepath.Join(t.TempDir(), "run")
	doc, _ := onHost(2, "--routine allreduce,allgather -b 1K -e 4K -f 2 -n 2 --output "+saved+".json --output "+saved+".csv").measure(t)
	last := doc.Results[len(doc.Results)-1]
	for _, model := range []string{saved + ".json", saved + ".csv"} {
		got := answerOf[predictions](withoutMPI(t, "predict 4K --format json --routine", last.Routine, "--model", model))
		if got.Predictions[0].Time != last.Time {
			t.Errorf("%s: got %+v, want %v", model, got, last.Time)
		}
		withoutMPI(t, "predict 4K --model", model).fails(2, "--routine: allreduce, allgather")
		withoutMPI(t, "predict 4K --model", model, "--output", model).fails(2, "would overwrite the input")
	}
	// A replay predicts the job that it replayed.
	job := tempFile(t, "routine,datatype,num_samples,calls\nallgather,float32,1K,3\nallreduce,int8,100,2\n")
	doc, _ = onHost(2, "-n 2 --patternfile "+job+" --output "+saved+".csv").measure(t)
	if got := answerOf[predictions](withoutMPI(t, "predict --format json --patternfile", job, "--model", saved+".csv")); math.Abs(got.Total / *doc.Pattern.Total - 1) > 1e-9 {
		t.Errorf("got %+v, want %v", got, *doc.Pattern.Total)
	}
}

func TestPredictAJob(t *testing.T) {
	t.Parallel()
	model := tempFile(t, "routine,group_size,bytes,time_us\nallreduce,8,1000,10\nallgather,2,1000,20\nallgather,8,1000,40\n")
	job := func(rows string) outcome {
		return withoutMPI(t, "predict --format json --model", model, "--patternfile", tempFile(t, "routine,datatype,num_samples,nranks,calls\n"+rows))
	}
	o := job("allreduce,float32,125,?,3\nallgather,int8,250,2,?\nallgather,int8,500,8,2\nallreduce,int8,7,1,9\n")
	want := predictions{1, "predict", []prediction{{500, 5, false}, {500, 10, false}, {4000, 160, true}, {7, 0, false}}, 3*5 + 10 + 2*160}
	if diff := cmp.Diff(want, answerOf[predictions](o)); diff != "" {
		t.Error(diff)
	}
	job("allgather,int8,250,16,2\n").succeeds().saysOnce("does not say how many nodes")
	job("allreduce,int8,1,8,1\nbroadcast,int8,1,8,1\n").fails(2, "line 3 .* no curve with routine broadcast")
	job("allgather,int8,1,?,1\n").fails(2, "line 2 .* --group-size: 2, 8")
	model = tempFile(t, "bytes,time_us\n8,1\n")
	job("allgather,int8,1,?,1\n").fails(2, "add an nranks column")
	job("allgather,int8,1,2,1\nreduce,int8,1,2,1\n").succeeds().saysOnce("one curve stands for all")
	o = withoutMPI(t, "predict --method alphabeta --model", tempFile(t, "bytes,time_us,wrong\n32M,900,5\n"),
		"--patternfile", tempFile(t, "routine,TOTALBYTES\nreduce,8\n")).succeeds()
	o.saysOnce("alpha is the time of its smallest")
	o.saysOnce("had wrong data")
}
