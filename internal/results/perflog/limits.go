package perflog

import "fmt"

// These bound the memory that a file takes, however well it was compressed.
const (
	maxRuns        = 50_000
	maxRows        = 500_000   // of a table, each of which can become two results
	maxRanks       = 1_000_000 // over all runs
	maxSettings    = 1_000_000 // over all runs
	maxKeptBytes   = 256 << 20
	maxRecordBytes = 16 << 20
)

// usage counts what is kept of a file.
type usage struct {
	runCount, prefixes, rows, ranks, settings int
	// A name that is kept holds its whole line in memory.
	keptBytes, lineBytes int
}

// keep counts one more of something, from the current line.
func (u *usage) keep(count *int) {
	*count++
	u.keptBytes += u.lineBytes
}

func (u *usage) check() error {
	const advice = "; split the file"
	switch {
	case u.rows > maxRows:
		return fmt.Errorf("there are more than %d rows"+advice, maxRows)
	case u.runCount > maxRuns, u.prefixes > maxRuns:
		return fmt.Errorf("there are more than %d runs"+advice, maxRuns)
	case u.ranks > maxRanks:
		return fmt.Errorf("the runs list more than %d ranks in all"+advice, maxRanks)
	case u.settings > maxSettings:
		return fmt.Errorf("the runs have more than %d NCCL settings in all"+advice, maxSettings)
	case u.keptBytes > maxKeptBytes:
		return fmt.Errorf("the tables and their headers take more than %d MiB"+advice, maxKeptBytes>>20)
	}
	return nil
}
