package gate

import (
	"fmt"
	"slices"

	"gocomm/internal/results"
	"gocomm/internal/words"
)

// expectation holds one host's inventory to --expect.
type expectation struct {
	results.Expected
	host     string
	findings *results.FindingSet
}

// AgainstExpected returns an error for each host that has less hardware than expected. Hardware that
// was not read cannot pass.
func AgainstExpected(want results.Expected, hosts []results.CheckHost) []results.Finding {
	if want == (results.Expected{}) {
		return nil
	}
	var findings results.FindingSet
	for _, h := range hosts {
		e := expectation{want, h.Name, &findings}
		if h.Inventory == nil {
			e.unknown("there is no inventory", "give --expect when measuring, or with --from a check's JSON that has an inventory")
			continue
		}
		e.compareGPUs(h.Inventory)
		e.compareNICs(h.Inventory)
	}
	return findings.List()
}

func (e expectation) below(kind string, devices []string, format string, args ...any) {
	e.findings.Add(e.host, results.Finding{
		Code: "below-expected", Severity: results.Error, Category: results.Hardware, Part: results.Part{Kind: kind, Name: words.List(devices)},
		Message: fmt.Sprintf(format, args...), NextStep: "exclude it, and see what it has with gocomm topo",
	})
}

func (e expectation) unknown(why, next string) {
	e.findings.Add(e.host, results.Finding{
		Code: results.Unjudged, Severity: results.Warning, Category: results.Threshold, Message: "--expect cannot be judged, because " + why, NextStep: next,
	})
}

func (e expectation) compareGPUs(inventory *results.Inventory) {
	const next = "give the job all of the host's GPUs, and see what nvidia-smi says there"
	var short, counts []string
	listed, unreadLinks := 0, inventory.HiddenGPUs
	for _, g := range inventory.GPUs {
		if g.Name != "" {
			listed++
		}
		if g.NVLinks == nil {
			unreadLinks++
		} else if *g.NVLinks < e.NVLinks {
			short, counts = append(short, g.BusID), append(counts, fmt.Sprintf("GPU %s has %s", g.BusID, words.Count(*g.NVLinks, "active NVLink")))
		}
	}
	installed := len(inventory.GPUs) + inventory.HiddenGPUs
	switch {
	case installed < e.GPUs:
		e.below(results.GPUPart, nil, "the GPU count is %d, under --expect gpus=%d", installed, e.GPUs)
	case listed < e.GPUs:
		e.unknown(fmt.Sprintf("NVML shows only %d of the %s", listed, words.Count(installed, "installed GPU")), next)
	case e.NVLinks > 0 && installed == 0:
		e.below(results.GPUPart, nil, "there is no GPU to meet --expect nvlinks=%d", e.NVLinks)
	case e.NVLinks > 0 && unreadLinks > 0:
		e.unknown("the NVLinks of "+words.Count(unreadLinks, "GPU")+" could not be read", next)
	}
	if short != nil {
		e.below(results.GPUPart, short, "%s, under --expect nvlinks=%d", words.List(counts), e.NVLinks)
	}
}

func (e expectation) compareNICs(inventory *results.Inventory) {
	up := slices.DeleteFunc(slices.Clone(inventory.NICs), func(nic results.InventoryNIC) bool { return nic.LeftOut != "" || nic.Down })
	var slow, rates, unread []string
	for _, nic := range up {
		if nic.Gigabits == nil {
			unread = append(unread, nic.Name)
		} else if *nic.Gigabits < e.NICGigabits {
			slow, rates = append(slow, nic.Name), append(rates, fmt.Sprintf("%s runs at %g Gb/s", nic.Name, *nic.Gigabits))
		}
	}
	switch {
	case len(up) < e.NICs:
		e.below(results.NICPart, nil, "the count of NICs that are up and in use is %d, under --expect nics=%d", len(up), e.NICs)
	case e.NICGigabits > 0 && len(up) == 0:
		e.below(results.NICPart, nil, "no NIC is up to meet --expect nic-gbps=%g", e.NICGigabits)
	}
	if slow != nil {
		e.below(results.NICPart, slow, "%s, under --expect nic-gbps=%g", words.List(rates), e.NICGigabits)
	}
	if e.NICGigabits > 0 && unread != nil {
		e.unknown("the rate of "+words.List(unread)+" is not known", "hold the host to a measured bandwidth instead, with --min-busbw")
	}
}
