package diagnose

import (
	"cmp"

	"gocomm/internal/results"
)

// escalateWarnings makes errors of the warnings, for --strict. The hosts of one about hardware become suspects.
func (d *diagnosis) escalateWarnings() {
	for i, f := range d.Findings {
		d.Findings[i] = escalated(f)
		if escalates(f) && f.BlamesHosts() && !f.OnAllOf(d.Hosts) {
			for _, name := range f.Hosts {
				d.suspect(d.index[name], f.Message, f.Part.LocalRanks)
			}
		}
	}
	for i, f := range d.BeyondPairs {
		d.BeyondPairs[i] = escalated(f)
	}
}

// escalates is false where the check could not tell. That never passes, but it is no evidence of a fault.
func escalates(f results.Finding) bool {
	return f.Severity == results.Warning && f.Code != results.Unassigned && f.Code != results.Unjudged
}

// escalated blames a warning that is about no hardware on how the job was set up.
func escalated(f results.Finding) results.Finding {
	if !escalates(f) {
		return f
	}
	f.Severity = results.Error
	if f.Category != results.Hardware && f.Category != results.Fabric {
		f.Part.Kind, f.Part.Name = results.SettingPart, cmp.Or(f.Part.Name, f.Code)
	}
	return f
}
