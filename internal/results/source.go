package results

// Source describes the output of another benchmark that a run was read from.
type Source struct {
	Line int `json:"line"`
	// Program is empty for nccl-tests.
	Program string `json:"program,omitempty"`
	// Job tells a run from the others in its file, where the file does not give its hosts.
	Job string `json:"job,omitempty"`
	// PerRank means that a row's bytes are one rank's share, since the number of ranks is unknown.
	PerRank bool `json:"bytes_per_rank,omitempty"`
	// RoutineFrom is "log", "figures" or "option".
	RoutineFrom string   `json:"routine_from,omitempty"`
	Unread      int      `json:"unread_rows"`
	OutOfBounds *int64   `json:"out_of_bounds"`
	AvgBusBW    *float64 `json:"avg_busbw_gb_s"`

	// Fits are the routines that the figures allow, while the run has none.
	Fits []string `json:"-"`
}
