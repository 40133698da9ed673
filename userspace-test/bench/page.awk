# SPDX-License-Identifier: GPL-2.0
# Usage: awk -f page.awk ROWS PAGE
# Prints PAGE with its tables filled in afresh.  ROWS is what report.awk has left: for each run a
# line "run, NAME, TITLE" and its rows, and at the end "total, TEXT".
#
# A table lies between a marker and <!-- end -->.  A row goes to the first table that asks for it.
#   <!-- figures RUNS WORKLOADS... -->   the rows that match a pair of these patterns
#   <!-- summary                         one row for each line "RUN | WORKLOAD | LABEL" up to "-->"
#   <!-- total -->                       how many targets were met

function matches(text, pattern) {
	return text ~ ("^(" pattern ")$")
}

# The title without its subject, which the page gives.
function conditions_in(title) {
	sub(/^[^:,]*, /, "", title)
	sub(/, init_on_alloc=0/, "", title)
	return title
}

function is_asked_for(i,    field) {
	for (field = 3; field < NF; field += 2) {
		if (matches(runs[i], $field) && matches(workloads[i], $(field + 1)))
			return 1
	}
	return 0
}

# The rows of one workload come together, whichever runs they are from.
function print_figures(    i, j, first, several, chosen, sizes) {
	for (i = 1; i <= count; i++) {
		if (i in printed || !is_asked_for(i))
			continue
		chosen[i] = printed[i] = 1
		first = first ? first : i
		several = several || runs[i] != runs[first]
	}
	if (!first)
		return
	sizes = workloads[first] == "size"
	if (!several)
		print "\n" toupper(substr(conditions[first], 1, 1)) substr(conditions[first], 2) "."
	print "\n| " (sizes ? "Size" : "Workload") (several ? " | Measured on" : "") " | " \
		(sizes ? "One cell: kpool, peer | 16 at a time | Churn |" : "kpool | Peers | Target |")
	print "|---" (several ? "|---" : "") (sizes ? "|--:|--:|--:|" : "|--:|---|---|")
	for (i = first; i <= count; i++) {
		for (j = i; i in chosen && j <= count; j++) {
			if (j in chosen && names[j] == names[i] && !(j in shown)) {
				print "| " names[j] (several ? " | " conditions[j] : "") " | " cells[j]
				shown[j] = 1
			}
		}
	}
	print ""
}

function add_to_summary(    part, i, cell) {
	split($0, part, / \| /)
	for (i = 1; i <= count; i++) {
		if (runs[i] == part[1] && names[i] == part[2]) {
			split(cells[i], cell, / \| /)
			summary = summary "| " part[3] " | " cell[1] " | " cell[2] " |\n"
			return
		}
	}
	print "the summary has no figure for " part[2] " in " part[1] >"/dev/stderr"
	broken = 1
}

NR == FNR {
	split($0, part, "\t")
	if (part[1] == "run") {
		run = part[2]
		title = part[3]
	} else if (part[1] == "total") {
		total = part[2]
	} else if (match($0, /^\| [^|]* \| /)) {
		runs[++count] = run
		conditions[count] = conditions_in(title)
		workloads[count] = names[count] = substr($0, 3, RLENGTH - 5)
		cells[count] = substr($0, RLENGTH + 1)
		sub(/,.*/, "", workloads[count])
		sub(/^[0-9.]+( KiB)?$/, "size", workloads[count])
	}
	next
}

/^<!-- end -->/ {
	outdated = 0
}

outdated {
	next
}

{
	print
}

/^<!-- figures / {
	print_figures()
	outdated = 1
}

/^<!-- total -->/ {
	print total
	outdated = 1
}

in_summary && /^-->/ {
	print "\n| What is measured | kpool | Peers |\n|---|--:|---|\n" summary
	in_summary = 0
	outdated = 1
}

in_summary {
	add_to_summary()
}

/^<!-- summary$/ {
	in_summary = 1
}

END {
	exit broken
}
