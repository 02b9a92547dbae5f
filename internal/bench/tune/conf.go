package tune

import (
	"io"
	"slices"
	"strings"

	"gocomm/internal/coll/algo"
	"gocomm/internal/results"
)

const (
	confHeading     = "Written by gocomm tune, for this cluster and these versions:"
	defaultsAreBest = "The defaults are best: leave NCCL_ALGO and NCCL_PROTO unset."
)

// assignments name only the collectives that have a winner, so NCCL keeps its own rules for the others.
func assignments(collectives []*Collective) []string {
	lines := []string{}
	add := func(variable string, valueOf func(*Setting) string) {
		var values []string
		for _, c := range collectives {
			switch {
			case c.Recommended == nil || valueOf(c.Recommended) == algo.Default:
			case c.Routine == allRoutines:
				values = append(values, valueOf(c.Recommended))
			default:
				values = append(values, c.Routine+":"+valueOf(c.Recommended))
			}
		}
		if values != nil {
			lines = append(lines, variable+"="+strings.Join(values, ";"))
		}
	}
	add("NCCL_ALGO", func(s *Setting) string { return s.Algo })
	add("NCCL_PROTO", func(s *Setting) string { return s.Proto })
	return lines
}

func comments(texts []string) (lines string) {
	for _, text := range texts {
		lines += results.Comment(text)
	}
	return lines
}

// WriteConf writes the nccl.conf. With no winner it has only comments.
func (d *Document) WriteConf(w io.Writer) error {
	notes := append([]string{confHeading}, d.cluster()...)
	for _, c := range d.Collectives {
		notes = append(notes, c.workload()+". "+c.conclusion())
		if c.Recommended != nil && !c.Recommended.general() {
			notes = append(notes, c.Recommended.Algo+" does not run every type, op and group, and NCCL fails such a call. Use this file only for the job that was tuned.")
		}
	}
	if len(d.Conf) == 0 {
		notes = append(notes, defaultsAreBest)
	} else if d.Collectives[0].Routine != allRoutines {
		notes = append(notes, "A setting for each collective needs NCCL 2.24 or later.")
	}
	_, err := io.WriteString(w, comments(notes)+strings.Join(append(slices.Clone(d.Conf), ""), "\n"))
	return err
}

// Replaceable reports whether the text of a file is empty, or a conf of WriteConf's with no other setting.
func Replaceable(text string) bool {
	for line := range strings.Lines(text) {
		if name, _, _ := strings.Cut(strings.TrimSpace(line), "="); name != "" && name[0] != '#' && name != "NCCL_ALGO" && name != "NCCL_PROTO" {
			return false
		}
	}
	return text == "" || strings.HasPrefix(text, "# "+confHeading)
}
