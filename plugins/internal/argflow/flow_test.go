package argflow

import (
	"encoding/hex"
	"fmt"
	"strings"
	"testing"
)

// TestFollow runs short functions up to their last instruction, a return.
func TestFollow(t *testing.T) {
	const (
		toBX, toBP, toSlot = "89fb", "89f5", "89542408" // mov ebx,edi; mov ebp,esi; mov [rsp+8],edx
		grow, call, fatal  = "4883ec28", "ffd0", "ffd1" // sub rsp,40; call rax; call rcx
		clearBX, skipTwo   = "31db", "7402"             // xor ebx,ebx; je +2
	)
	for _, test := range []struct{ name, code, want string }{
		{"saved registers and slots outlive a call", grow + toBX + toBP + toSlot + call, "r3=0 r5=1 -32=2"},
		{"a copy on one path only is none", skipTwo + toBX + toBP + call, "r5=1"},
		{"a write on one path spoils a copy", toBX + toBP + skipTwo + clearBX + call, "r5=1"},
		{"a write in a loop spoils a copy", toBX + toBP + call + "7404" + clearBX + "ebf8", "r5=1"},
		{"a write to a part spoils a copy", toBX + toBP + "b701" + call, "r5=1"},
		{"an overlapping store spoils a slot", grow + toSlot + "4889442404" + call, ""},
		{"a slot whose address is taken is lost", grow + toSlot + "488d7c2408" + call, ""},
		{"a variable above a slot leaves it", grow + toSlot + "488d7c2410" + call, "-32=2"},
		{"a slot is found after a push", grow + toSlot + "50" + "8b5c2410" + call, "r3=2 -32=2"},
		{"a frame pointer leads to slots", "55" + "4889e5" + "897dec" + "4883e4e0" + call, "-28=0"},
		{"a division takes registers unasked", "f7f1" + "89d3" + call, ""},
		{"no path leads on from a fatal call", toBX + "7404" + clearBX + fatal + call, "r3=0"},
		{"a jump table leaves nothing known", grow + toBX + skipTwo + "ffe0" + call, "unreached"},
	} {
		code, err := hex.DecodeString(test.code + "c3")
		if err != nil {
			t.Fatal(err)
		}
		returns := func(ret int) bool { return hex.EncodeToString(code[ret-2:ret]) != fatal }
		got := []string{"unreached"}
		if s := follow(code, 0, len(code), returns)[len(code)-1]; s != nil {
			got = nil
			for r, c := range s.registers {
				if c != nothing {
					got = append(got, fmt.Sprintf("r%d=%d", r, c-1))
				}
			}
			for _, slot := range s.slots {
				got = append(got, fmt.Sprintf("%d=%d", slot.offset, slot.holder-1))
			}
		}
		if text := strings.Join(got, " "); text != test.want {
			t.Errorf("%s: got %q, want %q", test.name, text, test.want)
		}
	}
}
