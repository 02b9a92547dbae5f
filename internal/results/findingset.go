package results

import "gocomm/internal/words"

// FindingSet merges the findings that several hosts have in common.
type FindingSet struct {
	findings []Finding
	index    map[[2]string]int
}

// Add takes a finding about one host, whose message does not name the host.
func (s *FindingSet) Add(host string, f Finding) {
	key := [2]string{f.Message, f.Part.Name}
	i, known := s.index[key]
	if !known {
		if s.index == nil {
			s.index = map[[2]string]int{}
		}
		i = len(s.findings)
		s.index[key], s.findings = i, append(s.findings, f)
	}
	s.findings[i].Hosts = append(s.findings[i].Hosts, host)
}

// List returns the findings, with their hosts named in their messages.
func (s *FindingSet) List() (findings []Finding) {
	for _, f := range s.findings {
		f.Message = "on " + words.List(f.Hosts) + ", " + f.Message
		findings = append(findings, f)
	}
	return findings
}
