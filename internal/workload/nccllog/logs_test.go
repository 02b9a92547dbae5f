package nccllog

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"strings"

	"gocomm/internal/coll/dtype"
	"gocomm/internal/workload/pattern"
)

// A gpu writes the lines that NCCL would for one rank of one communicator.
type gpu struct {
	host                 string
	pid                  int
	device, threadDevice int
	comm, stream         uint64
	rank, ranks, nodes   int
}

func (g gpu) prefix() string {
	return fmt.Sprintf("%s:%d:%d [%d] NCCL INFO ", g.host, g.pid, g.pid+7, g.threadDevice)
}

func (g gpu) info(format string, args ...any) string {
	return g.prefix() + fmt.Sprintf(format, args...) + "\n"
}

func (g gpu) call(name string, count int64, datatype dtype.Type) string {
	return g.info("%s: opCount 1f sendbuff 0x7f1d56400000 recvbuff (nil) count %d datatype %d op 0 root 0 comm %#x [nranks=%d] stream %#x",
		name, count, datatype, g.comm, g.ranks, g.stream)
}

// init gives the INIT lines of NCCL 2.minor.
func (g gpu) init(minor int) string {
	identity := fmt.Sprintf("comm %#x rank %d nranks %d", g.comm, g.rank, g.ranks)
	placed := fmt.Sprintf("%s cudaDev %d nvmlDev 5 busId 1b000 commId 0x9c3f - Init", identity, g.device)
	span := g.info("comm %#x rank %d nRanks %d nNodes %d localRanks 1 localRank 0 MNNVL 0", g.comm, g.rank, g.ranks, g.nodes)
	switch {
	case minor < 4:
		return g.info("%s - COMPLETE", identity)
	case minor < 20:
		return g.info("%s cudaDev %d busId 1b000 - Init COMPLETE", identity, g.device)
	case minor == 20:
		return g.info("%s START", placed) + span + g.info("%s COMPLETE", placed)
	case minor < 29:
		return g.info("ncclCommInitRank %s START", placed) + span + g.info("ncclCommInitRank %s COMPLETE", placed)
	default:
		return g.info("[Rank %d] ncclCommInitRankConfig %s START", g.rank, placed) + span
	}
}

// tuning gives the TUNING line of NCCL 2.minor, for Ring and Simple.
func (g gpu) tuning(minor int, name string, share, total int64) string {
	switch {
	case minor < 20:
		return ""
	case minor < 23:
		return g.info("%d Bytes -> Algo 1 proto 2 time 25.250000", total)
	case minor == 23:
		return g.info("%s: %d Bytes -> Algo 1 proto 2 time 25.250000", name, total)
	default:
		return g.info("%s: %d Bytes -> Algo RING proto SIMPLE channel{Lo..Hi}={0..3}", name, share)
	}
}

type conversion struct {
	CSV      string
	Warnings []string
	Error    string
}

// rows returns the CSV's lines below the header, separated by spaces.
func (c conversion) rows() string {
	_, rows, _ := strings.Cut(c.CSV, "\n")
	return strings.Join(strings.Fields(rows), " ")
}

func (c conversion) pattern() (*pattern.File, error) {
	return pattern.Read(strings.NewReader(c.CSV), pattern.Defaults{})
}

func convert(logs ...string) conversion {
	var readers []io.Reader
	for _, log := range logs {
		readers = append(readers, strings.NewReader(log))
	}
	return NewTally().convert(readers...)
}

func (t *Tally) convert(logs ...io.Reader) conversion {
	for _, log := range logs {
		if err := t.Read(log); err != nil {
			return conversion{Error: err.Error()}
		}
	}
	var csv strings.Builder
	if err := t.WriteCSV(&csv); err != nil {
		return conversion{csv.String(), t.Warnings(), err.Error()}
	}
	return conversion{CSV: csv.String(), Warnings: t.Warnings()}
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = io.WriteString(w, text) // a Buffer does not fail
	_ = w.Close()
	return packed.String()
}

// generated is a log of n pieces that is never held whole.
type generated struct {
	n, next int
	piece   func(i int) string
	rest    string
}

func (g *generated) Read(p []byte) (int, error) {
	if g.rest == "" {
		if g.next == g.n {
			return 0, io.EOF
		}
		g.rest = g.piece(g.next)
		g.next++
	}
	n := copy(p, g.rest)
	g.rest = g.rest[n:]
	return n, nil
}
