package nccllog

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"gocomm/internal/coll/dtype"
)

// denseStep is nothing but calls: 200 distinct ones from each of 64 ranks, with rank 0's TUNING lines.
func denseStep() string {
	const ranks, perHost = 64, 8
	var log strings.Builder
	for i := range int64(200) {
		name, count := []string{"AllGather", "ReduceScatter", "AllReduce", "Broadcast"}[i%4], 2359808+1024*i
		for rank := range ranks {
			g := gpu{
				host: fmt.Sprintf("node%02d", rank/perHost), pid: 433600 + rank, threadDevice: rank % perHost,
				comm: 0x555e2c6387e0 + uint64(rank)<<20, stream: 0x555e2b3a4370, ranks: ranks,
			}
			log.WriteString(g.call(name, count, dtype.Bfloat16))
			if rank == 0 {
				log.WriteString(g.tuning(24, name, 2*count, 0))
			}
		}
	}
	return log.String()
}

func BenchmarkRead(b *testing.B) {
	const steps = 50
	step := denseStep()
	for _, c := range []struct{ name, step string }{{"plain", step}, {"gzip", gzipped(step)}} {
		b.Run(c.name, func(b *testing.B) {
			b.SetBytes(steps * int64(len(step)))
			b.ReportAllocs()
			for b.Loop() {
				got := NewTally().convert(&generated{n: steps, piece: func(int) string { return c.step }})
				if !strings.HasSuffix(got.CSV, fmt.Sprintf(",%d\n", steps)) {
					b.Fatalf("got %+v", got)
				}
			}
		})
	}
}

func TestMemoryDoesNotGrowWithTheLog(t *testing.T) {
	for name, piece := range map[string]string{"calls": denseStep(), "one huge line": strings.Repeat("Count x", 1<<18)} {
		allocated := func(pieces int) int64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			tally := NewTally()
			err := tally.Read(&generated{n: pieces, piece: func(int) string { return piece }})
			runtime.ReadMemStats(&after)
			if err != nil {
				t.Fatal(err)
			}
			return int64(after.TotalAlloc - before.TotalAlloc)
		}
		if short, long := allocated(1), allocated(20); long > short+64<<10 {
			t.Errorf("%s: allocated %d bytes, and %d for 20 times the log", name, short, long)
		}
	}
}
