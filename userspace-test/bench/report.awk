# SPDX-License-Identifier: GPL-2.0
# Reads the targets, and then the figures: for each run a line "run, NAME, TITLE", and lines
# "WORKLOAD, ROW, ALLOCATOR, VALUE, UNIT".  Prints Markdown tables, and writes the charts' data
# and the rows for page.awk into the directory 'out'.

function figure(value) {
	return sprintf(value >= 100 || value == int(value) ? "%.0f" : value >= 10 ? "%.1f" : "%.2f", value)
}

function shown(key,    unit) {
	unit = units[key]
	return figure(values[key]) (unit == "time" || unit == "times" ? "" : unit == "%" ? "%" : " " unit)
}

# A peer's figure, and how many times ours it is.
function beside(key, ours) {
	return shown(key) (ours > 0 && units[key] == "time" ? " (" figure(values[key] / ours) "×)" : "")
}

function matches(text, pattern) {
	return text ~ ("^(" pattern ")$")
}

function is_peer(i, row) {
	return rows[i] == row && allocators[i] !~ /^kpool/
}

function best_peer(row,    i, best) {
	for (i = 1; i <= count; i++) {
		if (is_peer(i, row) && (!best || values[keys[i]] < values[best]))
			best = keys[i]
	}
	return best
}

function verdict(met, label) {
	verdicts[met]++
	return met ? label : "**missed: " label "**"
}

function judge(i, target, peer,    ours, theirs, bound, part) {
	ours = values[keys[i]]
	split(target, part, "+")
	bound = part[1]
	gsub(/[<>x]/, "", bound)
	if (peer == "-" && target ~ /^>/)
		return verdict(ours >= bound + 0, "at least " bound)
	if (peer == "-")
		return verdict(ours <= bound + 0, "at most " bound)

	peer = peer == "best" ? best_peer(rows[i]) : peer ~ /\// ? peer : rows[i] "/" peer
	if (!(peer in values)) {
		print run ": there is no figure for " peer >"/dev/stderr"
		broken = 1
		return "no figure"
	}
	theirs = values[peer]
	if (index(peer, rows[i] "/") == 1)
		peer = substr(peer, length(rows[i]) + 2)
	sub(/\/kpool$/, "", peer)
	if (target ~ /^</)
		return verdict(ours <= bound * theirs + part[2],
			"at most " bound "× " peer (part[2] ? " + " part[2] : ""))
	if (bound + 0 > 1 && ours > 0 && rows[i] !~ /^size-/)
		printf "\"%s: %s, over %s\" %f %s\n", run, name_of(i), peer, theirs / ours, bound \
			>(out "/targets.dat")
	return verdict(theirs >= bound * ours, bound "× " peer)
}

function peers_of(i,    j, text) {
	for (j = 1; j <= count; j++) {
		if (is_peer(j, rows[i]))
			text = text (text ? ", " : "") allocators[j] " " beside(keys[j], values[keys[i]])
	}
	return text
}

function targets_of(i,    j, text, field) {
	for (j = 1; j <= targets; j++) {
		split(target_lines[j], field, " ")
		if (matches(run, field[1]) && matches(rows[i], field[2]) &&
		    matches(allocators[i], field[3]))
			text = text (text ? ", " : "") judge(i, field[5], field[4])
	}
	return text
}

function name_of(i,    name) {
	name = allocators[i]
	sub(/^kpool-?/, "", name)
	return rows[i] (name ? ", " name : "")
}

# The size sweep has a table of its own, with a line for each size.  Its rows are size-KIND-BYTES.
function add_to_sweep(i,    part, ours, peer, cell) {
	split(rows[i], part, "-")
	ours = values[keys[i]]
	peer = best_peer(rows[i])
	cell = shown(keys[i]) ", " beside(peer, ours)
	if (targets_of(i) ~ /missed/)
		cell = "**missed: " cell "**"
	if (part[2] == "pair")
		sweep = sweep "\n| " (part[3] < 1024 ? part[3] : part[3] / 1024 " KiB") " |"
	sweep = sweep " " cell " |"
	if (ours > 0)
		print part[3], values[peer] / ours >(out "/sizes-" run "-" part[2] ".dat")
}

function print_run(    i, table) {
	sweep = ""
	for (i = 1; i <= count; i++) {
		if (allocators[i] !~ /^kpool/)
			continue
		if (rows[i] ~ /^size-/)
			add_to_sweep(i)
		else
			table = table sprintf("| %s | %s | %s | %s |\n", name_of(i), shown(keys[i]),
				peers_of(i), targets_of(i))
	}
	printf "run\t%s\t%s\n%s%s\n", run, title, table, sweep >(out "/rows")
	if (count)
		print "### " title "\n"
	if (table)
		print "| Workload | kpool | Peers | Target |\n|---|--:|---|---|\n" table
	if (sweep)
		print "| Size | One cell: kpool, peer | 16 at a time | Churn from half the size up |\n" \
			"|--:|--:|--:|--:|" sweep "\n"
}

NR == FNR {
	if (!/^#|^$/)
		target_lines[++targets] = $0
	next
}

$1 == "run" {
	print_run()
	run = $2
	title = $3
	count = 0
	split("", values)
	next
}

{
	keys[++count] = $2 "/" $3
	rows[count] = $2
	allocators[count] = $3
	values[keys[count]] = $4 + 0
	units[keys[count]] = $5
}

END {
	print_run()
	total = verdicts[1] + 0 " targets met, " verdicts[0] + 0 " missed."
	print total
	print "total\t" total >(out "/rows")
	exit broken
}
