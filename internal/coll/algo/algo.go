// Package algo names NCCL's algorithms and protocols.
package algo

import "strings"

// Name is how NCCL's log prints an algorithm or a protocol, and how NCCL_ALGO or NCCL_PROTO takes it.
type Name struct{ Logged, Setting string }

// Names are in the order of NCCL's numbers for them.
type Names []Name

// The values of NCCL_ALGO and of NCCL_PROTO.
var (
	Algorithms = Names{
		{"TREE", "Tree"}, {"RING", "Ring"}, {"COLLNET_DIRECT", "CollNetDirect"}, {"COLLNET_CHAIN", "CollNetChain"},
		{"NVLS", "NVLS"}, {"NVLS_TREE", "NVLSTree"}, {"PAT", "PAT"},
	}
	Protocols = Names{{"LL", "LL"}, {"LL128", "LL128"}, {"SIMPLE", "Simple"}}
)

// Setting takes a name in either spelling and any case. It returns "" for an unknown one.
func (names Names) Setting(text string) string {
	for _, name := range names {
		if strings.EqualFold(text, name.Logged) || strings.EqualFold(text, name.Setting) {
			return name.Setting
		}
	}
	return ""
}
