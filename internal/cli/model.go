package cli

import (
	"github.com/urfave/cli/v2"

	"gocomm/internal/results/curve"
)

const (
	modelHeading  = "2. Model (a flag is needed only where the file has several curves)"
	answerHeading = "4. Results"
)

func modelFlags() []cli.Flag {
	return []cli.Flag{
		flag(modelHeading, "model", "", "FILE: any gocomm result, the output of nccl-tests, OSU or IMB, or a CSV of bytes,time_us"),
		flag(modelHeading, "routine", "", "NAME: the curve's routine"),
		flag(modelHeading, "group-size", "", "N: the ranks that it was measured on"),
		flag(modelHeading, "group-nodes", "", "N: the nodes that it was measured on"),
		flag(modelHeading, "last-axis", "", "N: for an operation on a tensor's last axis, the length that --shape gave it"),
		flag(modelHeading, "algo", "", "NAME: its NCCL_ALGO, or default"),
		flag(modelHeading, "proto", "", "NAME: its NCCL_PROTO, or default"),
		flag(modelHeading, "placement", "", "in|out: its placement; in place is preferred"),
		flag(modelHeading, "dtype", "", "TYPE: its type; bfloat16, float16 and float32 are preferred", "d", "datatype"),
		flag(modelHeading, "op", "", "OP: its reduction; sum is preferred", "o"),
		flag(modelHeading, "root", "", "RANK: its root; 0 is preferred", "r"),
	}
}

// model reads modelFlags.
func (v *values) model() (file string, choice curve.Key) {
	if v.String("model") == "" {
		v.refuse("--model is missing; name a saved result, or a CSV of bytes,time_us")
	}
	v.optionalWhole("group-size")
	v.optionalWhole("group-nodes")
	v.optionalWhole("last-axis")
	return v.String("model"), curve.FromFlags(v.String)
}
