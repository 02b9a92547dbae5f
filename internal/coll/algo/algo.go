// Package algo names NCCL's algorithms and protocols.
package algo

import "strings"

// The values of NCCL_ALGO and NCCL_PROTO, in the order of NCCL's numbers for them.
var (
	Algorithms = []string{"Tree", "Ring", "CollNetDirect", "CollNetChain", "NVLS", "NVLSTree", "PAT"}
	Protocols  = []string{"LL", "LL128", "Simple"}
)

// Default stands for NCCL's own choice of an algorithm or a protocol.
const Default = "Default"

// Find returns the name that text spells, as a log's NVLS_TREE spells NVLSTree, or "".
func Find(names []string, text string) string {
	text = strings.ReplaceAll(text, "_", "")
	for _, name := range names {
		if strings.EqualFold(text, name) {
			return name
		}
	}
	return ""
}
