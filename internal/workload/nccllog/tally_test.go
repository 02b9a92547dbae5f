package nccllog

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"golang.org/x/text/encoding/unicode"

	"gocomm/internal/coll/dtype"
)

var (
	first  = gpu{host: "node01", pid: 41, comm: 0xa0, stream: 0x10, ranks: 2, nodes: 2}
	second = gpu{host: "node02", pid: 41, comm: 0xb0, stream: 0x20, rank: 1, ranks: 2, nodes: 2}
	// beside is another GPU of first's process, driven by the same thread.
	beside = gpu{host: "node01", pid: 41, device: 1, comm: 0xb0, stream: 0x20, rank: 1, ranks: 2, nodes: 1}
	// local is another communicator on first's GPU.
	local = gpu{host: "node01", pid: 41, comm: 0xc0, stream: 0x30, ranks: 2, nodes: 1}
)

func sum(g gpu) string { return g.call("AllReduce", 8, dtype.Float32) }

func bare(g gpu) string { return strings.TrimPrefix(sum(g), g.prefix()) }

// summed is the row of sum, up to its calls.
const summed = "allreduce,8,float32,2,?,?,32,?,"

func TestEachVersion(t *testing.T) {
	const plain = "allgather,100,bfloat16,2,?,?,400,?,3"
	const timed = "allgather,100,bfloat16,2,Ring,Simple,400,25.250000,3,2"
	const untimed = "allgather,100,bfloat16,2,Ring,Simple,400,?,3,2"
	for minor, want := range map[int]string{3: plain, 12: plain, 19: plain, 20: timed, 22: timed, 23: timed, 24: untimed, 30: untimed} {
		step := first.call("AllGather", 100, dtype.Bfloat16) + second.call("AllGather", 100, dtype.Bfloat16) +
			first.tuning(minor, "AllGather", 200, 400)
		got := convert(first.init(minor) + second.init(minor) + strings.Repeat(step, 3))
		if got.rows() != want || len(got.Warnings) > 0 {
			t.Errorf("2.%d: got %+v, want %s", minor, got, want)
		}
	}
}

func TestHeader(t *testing.T) {
	const want = "routine,num_samples,datatype,nranks,ALGO,PROTOCOL,TOTALBYTES,TIME_FOR_EACH_NCCL_COMM_CALL_MICROSEC,calls"
	for log, want := range map[string]string{sum(first): want + "\n", first.init(24) + sum(first): want + ",nnodes\n"} {
		if got := convert(log).CSV; !strings.HasPrefix(got, want) {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

type logCase struct {
	name     string
	logs     []string
	rows     string
	warnings []string // a part of each
}

func one(name, log, rows string, warnings ...string) logCase {
	return logCase{name, []string{log}, rows, warnings}
}

var (
	sendLine   = first.call("Send", 8, dtype.Int8)
	recvLine   = second.call("Recv", 8, dtype.Int8)
	inUTF16, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sum(first))
	packed     = gzipped(sum(first))
)

var logCases = []logCase{
	one("the busiest rank counts", sum(first)+sum(second)+sum(second), summed+"2"),
	one("order of first appearance", first.call("Reduce", 1, dtype.Float8e4m3)+first.call("AlltoAll", 3, dtype.Int64)+sum(first),
		"reduce,1,Float8e4m3,2,?,?,1,?,1 alltoall,3,int64,2,?,?,48,?,1 "+summed+"1"),
	one("no elements", first.call("AllReduce", 0, dtype.Int8)+sum(first), summed+"1"),
	one("unsupported", first.call("PutSignal", 8, dtype.Int8)+first.call("AllReduce", 8, 12)+sum(first), summed+"1", "left out 2 call lines"),
	one("too large to replay", first.call("AllGather", 1<<50, dtype.Int8)+sum(first), summed+"1", "1 torn"),
	one("too large a TUNING line", first.tuning(23, "Reduce", 0, 1<<51)+first.tuning(23, "Reduce", 0, 4),
		"reduce,?,?,?,Ring,Simple,4,25.250000,1", "only TUNING"),

	one("exchange", sendLine+recvLine+sendLine+recvLine, "sendrecv,8,int8,2,?,?,8,?,2"),
	one("more sends", sendLine+sendLine+sendLine+recvLine, "send,8,int8,2,?,?,8,?,2 sendrecv,8,int8,2,?,?,8,?,1"),
	one("only receives", recvLine, "recv,8,int8,2,?,?,8,?,1"),

	one("TUNING with no name", first.tuning(22, "", 0, 64)+first.tuning(22, "", 0, 64), "?,?,?,?,Ring,Simple,64,25.250000,2", "only TUNING"),
	one("TUNING with a total", first.tuning(23, "AllGather", 32, 64), "allgather,?,?,?,Ring,Simple,64,25.250000,1", "only TUNING"),
	one("TUNING with a share", first.init(24)+first.tuning(24, "AllGather", 32, 64), "allgather,?,?,2,Ring,Simple,64,?,1,2", "only TUNING"),
	one("a share of unknown ranks", first.tuning(24, "AllGather", 32, 64), "allgather,32,int8,?,Ring,Simple,?,?,1", "only TUNING", "one rank's share"),
	one("symmetric and copy engine", first.info("AllReduce [Symmetric]: 32 Bytes -> Kernel AllReduce_AGxLL_R nchannels 1 nthreads 512")+
		first.info("AllReduce [Copy Engine]: 32 Bytes -> cudaMemcpy"), "allreduce,?,?,?,?,?,32,?,2", "only TUNING"),
	one("calls tuned as one", sum(first)+sum(first)+first.tuning(23, "AllReduce", 64, 64), summed+"2"),
	one("TUNING before its call", first.info("AllReduce: 32 Bytes -> Algo NVLS_TREE proto LL128 channel{Lo..Hi}={0..1}")+sum(second),
		"allreduce,8,float32,2,NVLSTree,LL128,32,?,1"),
	one("a formula for an algorithm", sum(first)+first.info("AllReduce: 32 Bytes -> Algo -A1 proto LL channel{Lo..Hi}={0..1}"),
		"allreduce,8,float32,2,?,LL,32,?,1"),

	one("two GPUs of a process", first.init(19)+beside.init(19)+sum(first)+sum(beside), summed+"1"),
	one("two GPUs without INIT", sum(first)+sum(beside), summed+"1", "calls is a guess"),
	one("two communicators of a GPU", first.init(19)+local.init(19)+sum(first)+sum(local), summed+"2"),
	one("two communicators without INIT", sum(first)+sum(local)+sum(second), summed+"2", "calls is a guess"),
	one("two placements", first.init(24)+local.init(24)+sum(first)+sum(local)+sum(local), summed+"1,2 "+summed+"2,1"),
	one("INIT of one rank only", second.init(24)+sum(first)+sum(second), summed+"1,2"),
	one("an address used again", first.init(24)+sum(first)+strings.ReplaceAll(local.init(24), "0xc0", "0xa0")+sum(first),
		summed+"1,2 "+summed+"1,1"),

	one("glued output", "sum"+sum(first)+sum(first)+"loss 0.25"+sum(first), summed+"3"),
	one("glued timestamps", "12:34:56.789"+sum(first)+"12:34:57.001"+sum(first)+"12:34:58"+sum(first)+"12:34:58"+sum(second), summed+"3"),
	one("a huge line", strings.Repeat("#", 3*windowSize)+sum(first)+sum(first), summed+"2"),
	one("no line ends", strings.ReplaceAll(sum(first)+sum(first), "\n", ""), summed+"2"),
	one("two prefixes, then two calls", sum(first)+second.prefix()+sum(first)+bare(second), summed+"2"),
	one("no prefixes", bare(first)+bare(second)+bare(first), summed+"2"),
	one("a lost prefix keeps its placement", first.init(24)+local.init(24)+sum(first)+sum(local)+bare(local), summed+"1,2 "+summed+"2,1"),
	one("torn in the count", strings.Replace(sum(first), " datatype", sum(second)+" datatype", 1), summed+"1", "1 torn"),
	one("torn in the name", strings.Replace(sum(first), "Reduce", sum(second)+"Reduce", 1), summed+"1", "1 torn"),
	one("torn before Count", strings.Replace(sum(first), "Count", sum(second)+"Count", 1), summed+"1", "1 torn"),
	one("other words that end in Count", first.info("parent 0x1 childCount 1 color 0 key 0")+sum(first), summed+"1"),
	one("colour", "\x1b[36m(pid=41)\x1b[0m "+strings.Replace(sum(first), "count", "\x1b[01;31m\x1b[Kcount\x1b[m", 1), summed+"1"),
	one("folded by Ray", strings.Replace(sum(first), "\n", "\x1b[32m [repeated 7x across cluster]\x1b[0m\n", 1), summed+"1", "RAY_DEDUP_LOGS=0"),

	one("no-break spaces", strings.ReplaceAll(sum(first), " ", "\u00a0")+sum(first), summed+"2"),
	one("UTF-16", inUTF16, summed+"1"),
	one("two gzip members", packed+packed, summed+"2"),
	one("gzip cut short", packed[:len(packed)-4], summed+"1", "1 gzip log ended early"),
	{"a file for each rank", []string{sum(first), gzipped(sum(second)), ""}, summed + "1", nil},
	{"a rotated log", []string{first.init(24) + sum(first), sum(first)}, summed + "2,2", nil},
	{"files without prefixes", []string{bare(first), bare(second)}, summed + "1", nil},
}

func TestLogs(t *testing.T) {
	for _, c := range logCases {
		t.Run(c.name, func(t *testing.T) {
			got := convert(c.logs...)
			if got.rows() != c.rows || len(got.Warnings) != len(c.warnings) {
				t.Fatalf("got %+v, want %s and warnings %q", got, c.rows, c.warnings)
			}
			for i, want := range c.warnings {
				if !strings.Contains(got.Warnings[i], want) {
					t.Errorf("warning %q lacks %q", got.Warnings[i], want)
				}
			}
			if _, err := got.pattern(); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestRefused(t *testing.T) {
	for log, want := range map[string]string{
		"":                       "NCCL_DEBUG=INFO and NCCL_DEBUG_SUBSYS=INIT,COLL,TUNING",
		first.init(24):           "NCCL_DEBUG_SUBSYS",
		"\x28\xb5\x2f\xfd\x00":   "zstd archive",
		gzipped("PK\x03\x04..."): "zip archive",
		packed[:len(packed)-8] + strings.Repeat("x", 8): "checksum",
	} {
		if got := convert(log); !strings.Contains(got.Error, want) || got.CSV != "" {
			t.Errorf("%q: got %+v, want an error with %q", log, got, want)
		}
	}
}

func TestReportsAFailedRead(t *testing.T) {
	failure := errors.New("disk failed")
	for _, start := range []string{"", sum(first), packed[:20]} {
		if err := NewTally().Read(io.MultiReader(strings.NewReader(start), iotest.ErrReader(failure))); !errors.Is(err, failure) {
			t.Errorf("after %q: got %v", start, err)
		}
	}
}

func TestACallAtEveryOffsetOfTheWindowsEdge(t *testing.T) {
	record := first.init(24) + sum(first)
	filler := strings.Repeat("x", windowSize)
	for length := windowSize - maxRecordReach - len(record); length < windowSize; length++ {
		log := io.MultiReader(strings.NewReader(filler[:length]), strings.NewReader(" "+record+sum(first)), strings.NewReader(filler))
		if got := NewTally().convert(log); got.rows() != summed+"2,2" || len(got.Warnings) > 0 {
			t.Fatalf("after %d bytes: got %+v", length, got)
		}
	}
}

func TestRefusesALogThatNeverRepeats(t *testing.T) {
	head, tail, _ := strings.Cut(sum(first), "count 8")
	for want, piece := range map[string]func(int) string{
		"million distinct calls": func(i int) string { return head + "count " + strconv.Itoa(i+1) + tail },
		"host names":             func(i int) string { return fmt.Sprint(1_700_000_000+i, sum(first)) },
	} {
		if err := NewTally().Read(&generated{n: 2_000_000, piece: piece}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got error %v, want one with %q", err, want)
		}
	}
}
