package html

import (
	"math"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"gocomm/internal/results"
)

func expect(t *testing.T, page Page, parts ...string) string {
	t.Helper()
	var text strings.Builder
	if err := page.Write(&text); err != nil {
		t.Fatal(err)
	}
	for _, part := range parts {
		if !strings.Contains(text.String(), part) {
			t.Errorf("the page lacks %q", part)
		}
	}
	return text.String()
}

// sweep doubles the size from 1 MiB, at the given GB/s.
func sweep(file string, rates ...float64) results.Saved {
	saved := results.Saved{File: file, Document: results.Document{Complete: true}}
	for i, rate := range rates {
		bytes := int64(1) << (20 + i)
		saved.Results = append(saved.Results, results.Row{
			Routine: "allreduce", Bytes: bytes, Time: float64(bytes) / rate / 1e3, BusBW: &rate, Ideal: results.Some(120.0),
		})
	}
	return saved
}

func TestRunsAreOverlaidWithTheirIdealRemarksAndFailures(t *testing.T) {
	docs := []results.Saved{sweep("runs/old.json", 100, 40, 100, 100), sweep("runs/new.json", 10, 20)}
	docs[1].Complete = false
	text := expect(t, Page{Kind: "report", Documents: docs},
		"<title>gocomm report<", "<li>old.json: dips at 2 MiB", "<li>new.json: stopped before its plateau", "<b>new.json</b> is incomplete", "<td>40.00</td>")
	if charts, ideals := strings.Count(text, `<svg class="chart"`), strings.Count(text, ">ideal 120.00<"); charts != 2 || ideals != 1 {
		t.Errorf("got %d charts and %d ideals", charts, ideals)
	}
	if docs[0].File != "runs/old.json" {
		t.Errorf("drawing renamed the caller's file to %s", docs[0].File)
	}
}

func TestUsersTextStaysText(t *testing.T) {
	markup, b := "</script><img src=x>", "b"
	check := &results.Check{}
	check.Verdict, check.Suspects = results.Unhealthy, []results.Suspect{{Host: markup, Reason: markup}}
	check.Hosts = []results.CheckHost{{Name: markup}, {Name: b}}
	for _, busBW := range []float64{48, 12.5, 40} {
		check.Pairs = append(check.Pairs, results.HostPair{A: &markup, B: &b, Measurement: results.Measurement{BusBW: &busBW, Details: new(results.Details)}})
	}
	page := Page{Verdict: "regression", Summary: markup, Text: markup, Documents: []results.Saved{{Check: check}, sweep(markup, 1, 2)}}
	if text := expect(t, page, "Verdict: regression", "Verdict: unhealthy", "median 40.00", `"rows":[[1,12.5],[]]`); strings.Contains(text, "<img") {
		t.Error("markup reached the page")
	}
}

func TestAxesHoldTheirValuesAndHaveTicks(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		least := math.Pow(10, rapid.Float64Range(0, 9).Draw(t, "least"))
		most := least * math.Pow(10, rapid.Float64Range(0.01, 6).Draw(t, "ratio"))
		for i, a := range []axis{sizeAxis(least, most, 0, 100), rateAxis(least, most, 0, 100), timeAxis(least, most, 0, 100)} {
			inOrder := slices.IsSortedFunc(a.Ticks, func(x, y tick) int { return int(x.At - y.At) })
			if a.scale(least) < a.low || a.scale(most) > a.high || len(a.Ticks) < 2 || len(a.Ticks) > 9 || !inOrder {
				t.Fatalf("axis %d: %+v", i, a)
			}
		}
	})
}
