package bootstrap

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
)

// onAll returns what each rank says.
func onAll(hostnames string, say func(Group) string) []string {
	ranks := InMemory(strings.Fields(hostnames)...)
	said := make([]string, len(ranks))
	var wg sync.WaitGroup
	for rank, g := range ranks {
		wg.Add(1)
		go func() {
			defer wg.Done()
			said[rank] = say(g)
		}()
	}
	wg.Wait()
	return said
}

func TestCollectivesInMemory(t *testing.T) {
	got := onAll("a b a", func(g Group) string {
		own := []byte(strings.Repeat("x", g.Rank()+1))
		first, _ := g.Broadcast(own)
		all, _ := g.Gather(own)
		highest, _ := g.Max(float64(g.Rank()), -float64(g.Rank()+1))
		host, _ := g.SplitByHost()
		sum, _ := host.Sum(float64(g.Rank()))
		reversed, _ := g.Split(0, -g.Rank())
		return fmt.Sprintf("%s %s %v %d/%d %v %d", first, all, highest, host.Rank(), host.Size(), sum, reversed.Rank())
	})
	if want := []string{"x [x xx xxx] [2 -1] 0/2 [2] 2", "x [] [2 -1] 0/1 [1] 1", "x [] [2 -1] 1/2 [2] 0"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRanksInDifferentCallsGetAnError(t *testing.T) {
	got := onAll("a a", func(g Group) string {
		_, err := g.Max(make([]float64, 1+g.Rank())...)
		return fmt.Sprint(err)
	})
	if want := "rank 0 called Max of 1 values, and rank 1 called Max of 2 values"; got[0] != want {
		t.Errorf("got %q", got)
	}
}

func TestAbortReleasesTheRanksThatWait(t *testing.T) {
	got := onAll("a a", func(g Group) string {
		part, _ := g.Split(0, 0)
		if g.Rank() == 1 {
			return fmt.Sprint(g.Abort(1))
		}
		return fmt.Sprint(part == nil || errors.Is(part.Barrier(), ErrAborted))
	})
	if got[0] != "true" {
		t.Errorf("got %q", got)
	}
}
