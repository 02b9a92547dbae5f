package preflight

import (
	"slices"
	"testing"

	"gocomm/internal/measure/survey"
	"gocomm/internal/topo"
)

func TestOnlyAHostThatShouldBeInADomainIsReported(t *testing.T) {
	host := func(name, model, domain string) survey.Host {
		return survey.Host{Name: name, Node: topo.Node{GPUs: []topo.GPU{{Name: model}}, Fabric: domain}}
	}
	findings := Domains([]survey.Host{host("a", "GB200", "1"), host("b", "GB200", ""), host("c", "GB200", "2"), host("d", "H100", ""), {Name: "e"}})
	if len(findings) != 1 || !slices.Equal(findings[0].Hosts, []string{"b"}) {
		t.Errorf("want only b, got %+v", findings)
	}
}
