package python

// lineOf39 reads pairs of steps: to the next byte offset, and to its line.
func lineOf39(table []byte, line, offset int) int {
	for at := 0; len(table) >= 2; table = table[2:] {
		at += int(table[0])
		if at > offset {
			break
		}
		line += int(int8(table[1]))
	}
	return line
}

// lineOf310 reads pairs of a span's length in bytes and the step to its line.
func lineOf310(table []byte, line, offset int) int {
	const noLine = -128
	for end := 0; len(table) >= 2 && end <= offset; table = table[2:] {
		end += int(table[0])
		if int8(table[1]) != noLine {
			line += int(int8(table[1]))
		}
	}
	return line
}

// lineOf311 reads the location table. An entry starts with a byte that has its
// top bit set, and holds the entry's form and its length in instructions.
func lineOf311(table []byte, line, instruction int) int {
	const oneLine, noColumns, long = 10, 13, 14
	for i, end := 0, 0; i < len(table) && end <= instruction; i++ {
		if table[i]&0x80 == 0 {
			continue
		}
		end += int(table[i]&7) + 1
		switch form := int(table[i] >> 3 & 15); {
		case form == noColumns || form == long:
			line += signedVarint(table[i+1:])
		case form >= oneLine && form < noColumns:
			line += form - oneLine
		}
	}
	return line
}

// signedVarint reads six bits a byte, lowest first, with the sign in bit 0.
func signedVarint(data []byte) int {
	value := 0
	for i, b := range data[:min(len(data), 6)] {
		value |= int(b&63) << (6 * i)
		if b&64 == 0 {
			break
		}
	}
	if value&1 != 0 {
		return -(value >> 1)
	}
	return value >> 1
}
