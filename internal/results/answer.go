package results

// Answer is the output of a command that measures nothing, and so has it all at once.
type Answer struct {
	Table string
	CSV   [][]string
	// JSON embeds a Kind.
	JSON any
}

// Kind begins every JSON document.
type Kind struct {
	Schema int    `json:"schema"`
	Kind   string `json:"kind"`
}

// NewKind returns the beginning of a document in today's schema.
func NewKind(kind string) Kind { return Kind{Schema, kind} }

// Render returns the answer in one format.
func (a Answer) Render(format Format) ([]byte, error) {
	switch format {
	case JSON:
		return encode(a.JSON)
	case CSV:
		return csvText(a.CSV...), nil
	default:
		return []byte(a.Table), nil
	}
}
