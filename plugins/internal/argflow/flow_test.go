package argflow

import (
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"testing"
)

// TestFollow runs short functions up to their last instruction, a return.
func TestFollow(t *testing.T) {
	const (
		toBX, toBP, toSlot = "89fb", "89f5", "89542408" // mov ebx,edi; mov ebp,esi; mov [rsp+8],edx
		grow, call, fatal  = "4883ec28", "ffd0", "ffd1" // sub rsp,40; call rax; call rcx
		clearBX, skipTwo   = "31db", "7402"             // xor ebx,ebx; je +2
		thunk              = "eb00"                     // jmp to the next function
		// lea rdx,[table]; movsxd rcx,[rdx+rcx*4]; add rcx,rdx; jmp rcx
		switchAt6 = "488d15f3000000" + "48630c8a" + "4801d1" + "ffe1"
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
		{"so does an array whose offset is added late", grow + toSlot + "488d3cbc" + "4883c710" + call, "-32=2"},
		{"a slot is found after a push", grow + toSlot + "50" + "8b5c2410" + call, "r3=2 -32=2"},
		{"a frame pointer leads to slots", "55" + "4889e5" + "897dec" + "4883e4e0" + call, "-28=0"},
		{"a division takes registers unasked", "f7f1" + "89d3" + call, ""},
		{"no path leads on from a fatal call", toBX + "7404" + clearBX + fatal + call, "r3=0"},
		{"the seventh argument is above the return address", grow + "488d3c24" + "8b5c2430" + call, "r3=6"},
		{"a jump in place of a call keeps the arguments", thunk + grow + toBX + call, "r3=0"},
		{"an unknown jump after that leaves nothing known", thunk + grow + toBX + skipTwo + "ffe0" + call, "unreached"},
		{"a write in one case of a switch spoils a copy", "5053" + toBX + toBP + switchAt6 + clearBX + call, "r5=1"},
		{"an unknown jump leaves nothing known", grow + toBX + skipTwo + "ffe0" + call, "unreached"},
	} {
		text, err := hex.DecodeString(test.code + "c3")
		if err != nil {
			t.Fatal(err)
		}
		returns := func(ret int) bool { return hex.EncodeToString(text[ret-2:ret]) != fatal }
		// The table's two entries lead to the bytes 22 and 24 of the code.
		c := code{text: text, start: 0x1000, constants: []byte{0x16, 0xff, 0xff, 0xff, 0x18, 0xff, 0xff, 0xff}, constantsStart: 0x1100, returns: returns}
		size := len(text)
		if strings.HasPrefix(test.code, thunk) {
			size = len(thunk) / 2
		}
		got := []string{"unreached"}
		if s := follow(&c, 0, size)[len(text)-1]; s != nil {
			got = nil
			for r, c := range s.registers {
				if c != nothing {
					got = append(got, fmt.Sprintf("r%d=%d", r, c-1))
				}
			}
			for _, slot := range s.slots {
				if slot.offset < 0 {
					got = append(got, fmt.Sprintf("%d=%d", slot.offset, slot.holder-1))
				}
			}
		}
		if text := strings.Join(got, " "); text != test.want {
			t.Errorf("%s: got %q, want %q", test.name, text, test.want)
		}
	}
}

func TestAnErrorMessageShowsWhereArgumentsAre(t *testing.T) {
	// test eax,eax; jne +1; ret; lea rdi,[rsp]; call rax; lea rax,[format];
	// push [rsp+8]; push 7; push rbx; push rax; call rcx
	text, err := hex.DecodeString("85c0" + "7501" + "c3" + "488d3c24" + "ffd0" + "488d05ee000000" + "ff742408" + "6a07" + "53" + "50" + "ffd1")
	if err != nil {
		t.Fatal(err)
	}
	c := code{text: text, start: 0x1000, constants: []byte("**mpi_probe %i %t %C\x00"), constantsStart: 0x1100, returns: func(int) bool { return true }}
	from := &state{stack: -40, frame: lost}
	got := argumentsFromErrorMessage(&c, "PMPI_Probe", 0, from)
	if got == nil || got.registers != [registerCount]holder{bx: 1} || !slices.Equal(got.slots, []slot{{-32, 3}}) {
		t.Errorf("got %+v", got)
	}
	if other := argumentsFromErrorMessage(&c, "PMPI_Recv", 0, from); other != nil {
		t.Errorf("another function's message gave %+v", other)
	}
}
