package costmodel

import (
	"encoding/json"
	"math"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// The file holds values computed by DeepSpeed DeepCompile's predictor.
func TestPredictionsMatchTheReference(t *testing.T) {
	var cases []struct {
		Note            string
		Points, Queries [][2]float64
	}
	text, err := os.ReadFile("testdata/predict.json")
	if err != nil || json.Unmarshal(text, &cases) != nil || len(cases) == 0 {
		t.Fatal("no reference:", err)
	}
	for _, c := range cases {
		var points []Point
		for _, p := range c.Points {
			points = append(points, Point{int64(p[0]), p[1]})
		}
		model := mustNew(t, points...)
		for _, q := range c.Queries {
			if got := model.Predict(int64(q[0])); !(math.Abs(got-q[1]) <= 1e-9*q[1]) {
				t.Errorf("%s: %v bytes: got %v, want %v", c.Note, q[0], got, q[1])
			}
		}
	}
}

func mustNew(t rapid.TB, points ...Point) *Model {
	t.Helper()
	model, err := New(points)
	if err != nil {
		t.Fatal(err)
	}
	return model
}

func TestAwkwardCurves(t *testing.T) {
	for name, c := range map[string]struct{ points, want []Point }{
		"a falling tail keeps its bandwidth": {[]Point{{100, 80}, {200, 40}}, []Point{{150, 60}, {1000, 200}}},
		"a flat tail stays flat":             {[]Point{{100, 8}, {200, 8}}, []Point{{1000, 8}}},
		"a repeated size is a step":          {[]Point{{10, 1}, {10, 5}, {20, 15}}, []Point{{5, 0.5}, {10, 1}, {11, 6}}},
		"a repeated last size":               {[]Point{{10, 10}, {10, 50}}, []Point{{10, 10}, {30, 70}}},
		"a time at size 0 is a latency":      {[]Point{{0, 5}, {10, 15}}, []Point{{-1, 0}, {0, 0}, {1, 6}, {20, 25}}},
	} {
		for _, want := range c.want {
			if got := mustNew(t, c.points...).Predict(want.Bytes); got != want.Time {
				t.Errorf("%s: %d bytes: got %v, want %v", name, want.Bytes, got, want.Time)
			}
		}
	}
}

func TestBadPointsAreRefused(t *testing.T) {
	for _, points := range [][]Point{nil, {{0, 1}}, {{-1, 1}}, {{1, -1}}, {{1, math.NaN()}}, {{1, math.Inf(1)}}} {
		if _, err := New(points); err == nil {
			t.Errorf("%v was accepted", points)
		}
	}
}

func TestAlphaBeta(t *testing.T) {
	if alpha, beta := mustNew(t, Point{2, 1}, Point{4, 9}, Point{64, 7}, Point{128, 2}, Point{2e9, 5000}).AlphaBeta(); alpha != 7 || beta != 2500 {
		t.Errorf("got %v and %v", alpha, beta)
	}
	if alpha, _ := mustNew(t, Point{0, 1}, Point{1024, 9}, Point{2048, 8}).AlphaBeta(); alpha != 9 {
		t.Errorf("with no small size, alpha is %v", alpha)
	}
}

func TestEveryPredictionIsATime(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		point := rapid.Custom(func(t *rapid.T) Point {
			return Point{rapid.Int64Range(1, 1<<50).Draw(t, "bytes"), rapid.Float64Range(0, maxTime).Draw(t, "time")}
		})
		points, size := rapid.SliceOfN(point, 1, 8).Draw(t, "points"), rapid.Int64().Draw(t, "size")
		model, beyond := mustNew(t, points...), true
		for _, p := range points {
			beyond = beyond && size > p.Bytes
		}
		if got := model.Predict(size); !(got >= 0) || math.IsInf(got, 0) || model.Extrapolates(size) != beyond {
			t.Fatalf("got %v, extrapolated %v", got, model.Extrapolates(size))
		}
	})
}
