package nccltests

import (
	"fmt"
	"io"
	"math"
	"os"
	"strconv"

	"gocomm/bw"
	"gocomm/internal/bench"
	"gocomm/internal/coll/matrix"
	"gocomm/internal/coll/routine"
	"gocomm/internal/input"
	"gocomm/internal/input/sheet"
	"gocomm/internal/job"
	"gocomm/internal/words"
)

const allToAllVPrefix = "NCCL_TESTS_ALLTOALLV_"

// AllToAllV is the variables of alltoallv_perf, except for SPREAD, which is the sweep's Skew.
type AllToAllV struct {
	MatrixFile   string
	Scale        float64
	PrintSummary bool
}

// readAllToAllV moves a number that is out of range to the nearest that is not, as nccl-tests does.
func (c *Config) readAllToAllV() error {
	spread, err := readNumber(allToAllVPrefix+"SPREAD", 1)
	if err != nil {
		return err
	}
	scale, err := readNumber(allToAllVPrefix+"MATRIX_SCALE", 1)
	if err != nil {
		return err
	}
	summary, err := readNumber(allToAllVPrefix+"PRINT_SUMMARY", 0)
	c.Sweep.Skew = min(max(spread, 0), 1)
	c.AllToAllV = AllToAllV{MatrixFile: variable(allToAllVPrefix + "MATRIX_FILE"), Scale: max(scale, 0), PrintSummary: summary != 0}
	return err
}

func readNumber(name string, unset float64) (float64, error) {
	text := variable(name)
	if text == "" {
		return unset, nil
	}
	number, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(number) || math.IsInf(number, 0) {
		return 0, fmt.Errorf("%s: %q is not a number", name, text)
	}
	return number, nil
}

// fileMatrix is the part of a matrix file that a job uses.
type fileMatrix struct {
	matrix.Matrix
	// FileRanks is the size of the whole.
	FileRanks int
}

// shareMatrix has rank 0 read the matrix file. All ranks call it.
func (s source) shareMatrix(j *job.Job, ranks int) (m fileMatrix, err error) {
	if j.Rank == 0 {
		err := input.Read(s.AllToAllV.MatrixFile, os.Stdin, func(r io.Reader) (err error) {
			m, err = s.readMatrix(r, ranks)
			return err
		})
		if err != nil { // nccl-tests does not count it as bad usage, so the exit code is left behind
			return m, fmt.Errorf("%sMATRIX_FILE: %s", allToAllVPrefix, err.Error())
		}
	}
	return job.Broadcast(j, m)
}

func (s source) readMatrix(r io.Reader, ranks int) (fileMatrix, error) {
	values, err := sheet.ReadDecimalMatrix(r, matrix.MaxRanks)
	m := fileMatrix{FileRanks: len(values)}
	if err != nil {
		return m, err
	}
	if len(values) < ranks {
		return m, fmt.Errorf("the matrix is for %s, and the call runs on %d", words.Count(len(values), "rank"), ranks)
	}
	for _, row := range values[:ranks] {
		shares := make([]int64, ranks)
		for to, value := range row[:ranks] {
			shares[to] = matrix.Align(min(value*s.AllToAllV.Scale, sheet.MaxNumber))
		}
		m.Rows = append(m.Rows, shares)
	}
	switch sizes, busiest := s.Sweep.Sizes, m.Busiest(1); {
	case sizes.Max < busiest:
		return m, fmt.Errorf("its busiest rank moves %d bytes, so -b and -e must be at least that, and -e is %d", busiest, sizes.Max)
	case sizes.Min != sizes.Max:
		return m, fmt.Errorf("a matrix has one size, so -b and -e must be equal, and they are %d and %d", sizes.Min, sizes.Max)
	}
	return m, nil
}

// withShares gives an alltoallv its shares, and leaves any other point as it is.
func (s source) withShares(pt bench.Point) bench.Point {
	if pt.Routine != routine.AllToAllV {
		return pt
	}
	return pt.WithMatrix(s.matrixOf(pt))
}

func (s source) matrixOf(pt bench.Point) matrix.Matrix {
	if s.file.Rows != nil {
		return s.file.Matrix
	}
	return pt.Skewed(s.Sweep.Skew)
}

// summary has a line for each rank of an alltoallv. The point has no shares yet.
func (s source) summary(pt bench.Point, microseconds float64) []byte {
	m := s.matrixOf(pt)
	mode := fmt.Sprintf("generated nranks=%d total_bytes=%d spread=%.3f", m.Ranks(), pt.Bytes(), s.Sweep.Skew)
	if s.file.Rows != nil {
		mode = fmt.Sprintf("matrix nranks=%d matrix_dim=%d scale=%.3f", m.Ranks(), s.file.FileRanks, s.AllToAllV.Scale)
	}
	text := fmt.Appendf(nil, "# %sPRINT_SUMMARY: mode=%s time_usec=%.2f\n", allToAllVPrefix, mode, microseconds)
	for rank := range m.Ranks() {
		sent, received := m.Totals(rank, 1)
		var algBW float64
		if microseconds > 0 {
			algBW = bw.Algorithm(max(sent, received), microseconds)
		}
		text = fmt.Appendf(text, "#   rank=%d send_bytes=%d recv_bytes=%d alg_bw=%.2f bus_bw=%.2f\n",
			rank, sent, received, algBW, algBW*pt.Routine.BusFactor(m.Ranks()))
	}
	return text
}
