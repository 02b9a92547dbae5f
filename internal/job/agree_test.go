package job

import (
	"fmt"
	"testing"
)

func TestEachCauseIsSaidOnce(t *testing.T) {
	var everyOther []rankError
	for rank := range 4000 {
		everyOther = append(everyOther, rankError{fmt.Sprintf("h%03d", rank/8), []string{"odd", ""}[1-rank%2]})
	}
	for want, rankErrors := range map[string][]rankError{
		"bad": {{"h1", "bad"}, {"h2", "bad"}},
		"ranks 0-1, 3 on h1, h2: a; rank 2 on h2: b":                                                                        {{"h1", "a"}, {"h1", "a"}, {"h2", "b"}, {"h2", "a"}},
		"rank 0 on h: a; rank 1 on h: b; rank 2 on h: c; and 2 other errors":                                                {{"h", "a"}, {"h", "b"}, {"h", "c"}, {"h", "d"}, {"h", "e"}},
		"ranks 1, 3, 5, 7, 9, 11, 13, 15 and 1992 more on h000, h001, h002, h003, h004, h005, h006, h007 and 492 more: odd": everyOther,
	} {
		if got := summarize(rankErrors); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
