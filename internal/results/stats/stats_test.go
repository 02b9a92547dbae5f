package stats

import "testing"

func TestMediansOfEveryLengthAreExact(t *testing.T) {
	for n := 1; n <= 2000; n++ {
		values := make([]float64, n)
		for i := range values {
			values[i] = float64(n - i)
		}
		low, high := float64((n+1)/2), float64(n/2+1)
		if got := [3]float64{MedianLow(values), Median(values), MedianHigh(values)}; got != [3]float64{low, (low + high) / 2, high} {
			t.Errorf("of 1 to %d: got %v", n, got)
		}
	}
	if MedianLow(nil) != 0 || MedianHigh(nil) != 0 {
		t.Error("the median of nothing is not 0")
	}
}
