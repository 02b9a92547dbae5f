package report

import (
	"bytes"
	"os"
	"regexp"
	"testing"

	"gocomm/internal/gate"
	"gocomm/internal/results"
	"gocomm/internal/results/html"
	"gocomm/internal/results/reader"
	"gocomm/internal/results/writer"
)

// FuzzReaders requires that whatever is read can be shown in every format, reads back from its JSON,
// and is no regression from itself.
func FuzzReaders(f *testing.F) {
	for _, name := range []string{"schema1.json", "schema1.csv"} {
		text, err := os.ReadFile("../results/testdata/" + name)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(text)
	}
	for _, text := range []string{
		"# nThread 1 nGpus 1 minBytes 8 warmup iters: 5 iters: 20 validation: 1\n#  Rank 0 Group 0 Pid 1 on h device 0 [0x1] GPU\n" +
			"# size count type redop root time algbw busbw #wrong time algbw busbw #wrong\n" +
			"8 2 float sum -1h:1:2 [0] NCCL INFO x\n 1.00 0.01 0.02 0 1.00 0.01 0.02 N/A\n16 4 half none 0 9 1.00 1.00 0\n# Out of bounds values : 0 OK\n",
		"# bytes N type op time algbw busbw res\n8 2 float sum 0.010 1.00 1.50 2e-07\n",
		`{"version":3,"args":["all_reduce_perf"],"nccl_version":22807,"config":{"ngpus":2,"devices":[{"rank":0,"hostname":"h"}]},` +
			`"results":[{"size":8,"count":2,"type":"float","redop":"sum","root":" -1","in_place":{"time":1,"alg_bw":1,"bus_bw":1,"nwrong":0}}]}`,
		`{"schema":1,"kind":"check","verdict":"healthy","pairs":[{"host_a":"a","host_b":"b","busbw_gb_s":null}]}`,
		`{"schema":1,"pattern":{"columns":["a"]},"results":[{"bytes":8,"time_us":1,"busbw_gb_s":1,"ideal_gb_s":2,"pattern":{"cells":["x"]}}]}`,
		"n1: # OSU MPI Allgather Latency Test v7.0\nn1: # Size  Avg Latency(us)  Validation\nn1: 4  1.00  Pass\n",
		"# Benchmarking Bcast\n# #processes = 4\n #bytes #repetitions t_avg[usec]\n 8 10 2.00\n",
		"#  in-place  out-of-place\n# size count time algbw busbw #wrong\n8 2 1.00 0.01 0.02 0\n",
		`[{"name":"AllReduce","ranks":8,"size":8,"type":"float","inPlace":0,"time":1,"algBw":1,"busBw":1.75,"wrong":"0"}]`,
		"host_a,host_b,busbw_gb_s\na,b,1.5\nb,c,\n",
	} {
		f.Add([]byte(text))
	}
	brokenPlace := regexp.MustCompile(`(points|transform|d|x|y)="[-\d ,.MHV]*(translate\()?(NaN|.Inf)`)
	f.Fuzz(func(t *testing.T, text []byte) {
		all, err := reader.ReadAny(bytes.NewReader(text))
		if err != nil {
			return
		}
		drawn, err := render(Report(all), html.Format)
		if err != nil || brokenPlace.Match(drawn) {
			t.Fatalf("%v, %s", err, brokenPlace.Find(drawn))
		}
		if table, err := render(Report(all), results.Table); err != nil || bytes.ContainsRune(table, '\x1b') {
			t.Fatalf("%v, %q", err, table)
		}
		if _, err := render(Report(all[:1]), results.CSV); err != nil {
			t.Fatal(err)
		}
		converted, _ := render(Report(all), results.JSON)
		again, err := reader.ReadAny(bytes.NewReader(converted))
		if err != nil || len(again) != len(all) {
			t.Fatalf("%v from %s", err, converted)
		}
		c := gate.Compare([]results.Document{all[0].Document}, []results.Document{again[0].Document}, 0)
		if _, err := render(c, results.JSON); err != nil || c.Regressions > 0 {
			t.Fatalf("%v, %s", err, c.Summary)
		}
	})
}

func render(doc writer.Document, format results.Format) ([]byte, error) {
	var text bytes.Buffer
	err := writer.Write(&text, format, doc)
	return text.Bytes(), err
}
