package series

import (
	"testing"

	"gocomm/internal/results"
)

func TestAlgorithmsThatFollowTheSizeAreOneCurve(t *testing.T) {
	doc := sweep(0, 10, 50, 99, 100)
	for i, algo := range []string{"Tree", "Tree", "Ring", "Ring"} {
		doc.Results[i].Algo = &algo
	}
	if all := Of(AcrossAlgorithms(doc)); len(all) != 1 || doc.Results[0].Algo == nil {
		t.Errorf("%+v", all)
	}
	doc.Results = append(doc.Results, results.Row{Bytes: doc.Results[0].Bytes, Algo: results.Some("Ring")})
	if all := Of(AcrossAlgorithms(doc)); len(all) != 2 {
		t.Errorf("with two algorithms at one size: %+v", all)
	}
}

func TestLeavingADipIsNoRise(t *testing.T) {
	if found := Of(sweep(0, 99, 100, 30, 101))[0].Features(); len(found) != 1 || found[0].Kind != Dip {
		t.Errorf("%+v", found)
	}
}
