package python

// role is what an instruction does, as far as the ways through a function go.
type role int

// A test or a jump goes on, or back, by its argument; or to that.
const (
	testOn role = iota + 1
	testBack
	testTo
	jumpOn
	jumpBack
	jumpTo
	returns
	raises
	// passesOn raises again what a handler has not dealt with.
	passesOn
	// extends gives the high bits of the next argument.
	extends
	loadsGlobal
	loadsName
	loadsAttribute
)

// instructionSet has the opcodes of one version, with the forms that the interpreter specialises them to.
type instructionSet struct {
	roles map[role][]byte
	// caches has the opcodes that are followed by so many words of data.
	caches map[int][]byte
	// rewritten are those that a profiler or the JIT puts in the place of others.
	rewritten []byte
}

func (s instructionSet) byOpcode() (roles [256]role, caches [256]int) {
	for does, opcodes := range s.roles {
		for _, opcode := range opcodes {
			roles[opcode] = does
		}
	}
	for words, opcodes := range s.caches {
		for _, opcode := range opcodes {
			caches[opcode] = words
		}
	}
	return roles, caches
}

// instructionSets are by minor version. A test compares them with each version's module opcode.
var instructionSets = map[int]instructionSet{
	9: {
		roles: map[role][]byte{
			passesOn: {48}, returns: {83}, testOn: {93}, loadsName: {101}, loadsAttribute: {106, 160}, jumpOn: {110},
			testTo: {111, 112, 114, 115, 121}, jumpTo: {113}, loadsGlobal: {116}, raises: {130}, extends: {144},
		},
	},
	10: {
		roles: map[role][]byte{
			returns: {83}, testOn: {93}, loadsName: {101}, loadsAttribute: {106, 160}, jumpOn: {110},
			testTo: {111, 112, 114, 115, 121}, jumpTo: {113}, loadsGlobal: {116}, passesOn: {119}, raises: {130}, extends: {144},
		},
	},
	11: {
		roles: map[role][]byte{
			extends: {34, 144}, jumpBack: {38, 134, 140}, loadsAttribute: {39, 40, 41, 42, 43, 56, 57, 58, 59, 62, 63, 106, 160},
			loadsGlobal: {47, 48, 55, 116}, returns: {83}, testOn: {93, 111, 112, 114, 115, 123, 128, 129}, loadsName: {101},
			jumpOn: {110}, passesOn: {119}, raises: {130}, testBack: {173, 174, 175, 176},
		},
		caches: map[int][]byte{
			1:  {3, 4, 5, 6, 7, 8, 13, 14, 16, 60, 64, 65, 66, 67, 72, 73, 76, 77, 78, 79, 80, 81, 92, 113, 121, 122, 127, 141, 143, 166, 168, 169, 170, 177, 178, 179, 180},
			2:  {26, 27, 28, 29, 107},
			4:  {17, 18, 19, 20, 21, 22, 23, 24, 25, 39, 40, 41, 42, 43, 95, 106, 153, 154, 158, 159, 171},
			5:  {47, 48, 55, 116},
			10: {56, 57, 58, 59, 62, 63, 160},
		},
	},
	12: {
		roles: map[role][]byte{
			testOn:         {62, 63, 64, 65, 93, 114, 115, 123, 128, 129, 168},
			loadsAttribute: {70, 72, 73, 76, 77, 78, 79, 80, 81, 82, 106}, returns: {83, 121}, loadsName: {101}, jumpOn: {110},
			loadsGlobal: {111, 112, 116}, passesOn: {119}, raises: {130}, jumpBack: {134, 140}, extends: {144},
		},
		caches: map[int][]byte{
			1: {6, 7, 8, 10, 13, 14, 16, 18, 19, 20, 21, 22, 25, 57, 58, 59, 60, 62, 63, 64, 65, 66, 67, 92, 93, 107, 122, 123, 141, 159, 160, 161, 166, 167, 168},
			3: {23, 24, 28, 29, 34, 38, 39, 40, 41, 42, 43, 44, 45, 46, 47, 48, 56, 171},
			4: {95, 111, 112, 113, 116, 148, 153},
			9: {70, 72, 73, 76, 77, 78, 79, 80, 81, 82, 106},
		},
		rewritten: []byte{237, 238, 239, 240, 241, 242, 243, 244, 245, 246, 247, 248, 249, 250, 251, 252, 253, 254},
	},
	13: {
		roles: map[role][]byte{
			returns: {36, 103}, extends: {71}, testOn: {72, 97, 98, 99, 100, 104, 187, 188, 189, 190, 208}, jumpBack: {77, 78},
			jumpOn: {79}, loadsAttribute: {82, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202},
			loadsGlobal: {91, 203, 204}, loadsName: {92}, raises: {101}, passesOn: {102},
		},
		caches: map[int][]byte{
			1: {3, 5, 39, 45, 58, 59, 72, 77, 93, 97, 98, 99, 100, 104, 117, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 182, 183, 184, 185, 186, 187, 188, 189, 190, 205, 206, 208, 212, 213, 220, 221, 222},
			3: {40, 53, 162, 163, 164, 165, 166, 167, 168, 169, 170, 171, 172, 173, 174, 175, 176, 177, 178, 179, 180, 181, 214, 215, 216, 217, 218, 219},
			4: {91, 108, 203, 204, 209, 210, 211},
			9: {82, 191, 192, 193, 194, 195, 196, 197, 198, 199, 200, 201, 202},
		},
		rewritten: []byte{70, 236, 237, 238, 239, 240, 241, 242, 243, 244, 245, 246, 247, 248, 249, 250, 251, 252, 253, 254},
	},
	14: {
		roles: map[role][]byte{
			returns: {35}, extends: {69}, testOn: {70, 100, 101, 102, 103, 106, 171, 172, 173, 174, 197},
			jumpBack: {75, 76, 175, 176}, jumpOn: {77},
			loadsAttribute: {80, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188, 189}, loadsGlobal: {92, 192, 193},
			loadsName: {93}, raises: {104}, passesOn: {105},
		},
		caches: map[int][]byte{
			1: {38, 56, 57, 70, 75, 96, 100, 101, 102, 103, 106, 119, 166, 167, 168, 169, 170, 171, 172, 173, 174, 175, 176, 194, 195, 197, 201, 202, 209, 210, 211},
			3: {39, 52, 55, 143, 144, 145, 146, 147, 148, 149, 150, 151, 152, 153, 154, 155, 156, 157, 158, 159, 160, 161, 162, 163, 164, 165, 203, 204, 205, 206, 207, 208},
			4: {92, 110, 192, 193, 198, 199, 200},
			5: {3, 44, 129, 130, 131, 132, 133, 134, 135, 136, 137, 138, 139, 140, 141, 142},
			9: {80, 177, 178, 179, 180, 181, 182, 183, 184, 185, 186, 187, 188, 189},
		},
		rewritten: []byte{234, 235, 236, 237, 238, 239, 240, 241, 242, 243, 244, 245, 246, 247, 248, 249, 250, 251, 252, 253, 254, 255},
	},
}
