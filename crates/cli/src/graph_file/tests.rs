use super::TaskGraph;

fn load(text: &str) -> TaskGraph {
    TaskGraph::parse(text.as_bytes()).unwrap()
}

fn error(text: &str) -> String {
    format!("{:#}", TaskGraph::parse(text.as_bytes()).unwrap_err())
}

fn edges(graph: &TaskGraph) -> String {
    let name = |task: usize| &graph.tasks[task].name;
    let mut edges: Vec<_> =
        graph.edges.iter().map(|&(from, to)| format!("{}>{}", name(from), name(to))).collect();
    edges.sort();
    edges.join(" ")
}

const STG_ROWS: &str = "0 0 0\n1 5 1 0\n2 7 1 0\n3 2 2 1 2\n4 0 1 3\n";

#[test]
fn an_stg_count_may_leave_out_entry_and_exit() {
    let graph = load(&format!("5\n{STG_ROWS}"));
    assert_eq!(edges(&graph), "0>1 0>2 1>3 2>3 3>4");
    assert_eq!((graph.total_cost(), graph.critical_path), (14.0, 9.0));
    assert_eq!(load(&format!("3\n{STG_ROWS}")), graph);
}

#[test]
fn layout_and_encoding_change_nothing() {
    let stg = format!("5\n{STG_ROWS}");
    let dot = "digraph {\na [cost=2]\na -> b\n}\n";
    for text in [&stg, dot] {
        let plain = load(text);
        for variant in [
            format!("\u{feff}{text}"),
            format!("\n# about it\n\n{}", text.replace('\n', " # why\n\n")),
            text.replace('\n', "\r\n"),
            text.replace(' ', "\t"),
            text.trim_end().to_owned(),
        ] {
            assert_eq!(load(&variant), plain, "{variant:?}");
        }
        let utf16: Vec<u8> =
            format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(TaskGraph::parse(&utf16).unwrap(), plain);
    }
}

#[test]
fn faults_are_reported_with_their_line_or_nodes() {
    for (text, expected) in [
        ("# nothing\n", "the file holds no graph"),
        ("2\n0 1 0\n\n1 1 1 9\n", "line 4: task 1 has the unknown predecessor 9"),
        ("2\n0 1 0\n0 1 0\n", "line 3: task 0 is already defined on line 2"),
        ("2\n0 1 0\n1 1 2 0\n", "line 3: task 1 announces 2 predecessors, but lists 1"),
        ("2\n0 1 0\n1 -4 0\n", "line 3: the cost \"-4\""),
        ("2\n0 1 0\n1 1\n", "line 3: expected an id, a cost"),
        ("9\n0 1 0\n", "line 1: 9 tasks are announced, but the file has 1"),
        ("3\n0 1 1 2\n1 1 1 2\n2 1 1 1\n", "cycle: 1 -> 2 -> 1"),
        ("digraph { x -> a -> b -> a; b [label=last] }", "cycle: a -> b (last) -> a"),
        ("digraph { a -> a }", "cycle: a -> a"),
        (
            "digraph {\n/* two\nlines */ a -> b\nb -> [;\n}",
            "line 4: DOT syntax error: expected a node, but found `[`",
        ),
        ("digraph {\na -> b\n", "line 2: DOT syntax error: expected a statement or `}`, but the"),
        ("digraph {\na [label=\"open]\n}\n", "line 2: DOT syntax error: a string is not closed"),
        ("digraph { a /* open }", "line 1: DOT syntax error: a comment is not closed"),
        ("digraph {\na -- b }", "line 2: an edge needs a direction"),
        ("graph { a -- b }", "undirected"),
        ("digraph { a }\ndigraph { b }", "line 2: a second graph begins"),
        ("digraph { a } b", "expected no more, but found `b`"),
        ("digraph { node -> b }", "needs quotes as a name, but found `->`"),
        ("digraph { a + \"b\" }", "found `+`"),
        ("digraph { a [cost] }", "expected `=`"),
        ("digraph {\na [cost=nan] }", "line 2: the cost \"nan\""),
        (&format!("digraph {}", "{".repeat(100_000)), "nest more than 200 deep"),
    ] {
        assert!(error(text).contains(expected), "{expected}: {}", error(text));
    }
}

#[test]
fn dot_groups_stand_for_their_nodes() {
    for text in [
        "digraph { a -> {b c} -> d }",
        "DiGraph g { {b; c} -> d; a -> subgraph s {b c} }",
        "strict digraph { a -> b:port:ne; a -> c; \"a\" -> c; subgraph s { {b} c } -> d }",
        "digraph { a -> b, c -> d }",
        "digraph { subgraph s {b} subgraph s {c} a -> subgraph s {} -> d }",
        "digraph { a -> subgraph s {b}; subgraph t { subgraph s {c} -> d } a->c b->d }",
        "digraph { subgraph { {rank=same b c} -> d } {a} -> {b c} }",
    ] {
        assert_eq!(edges(&load(text)), "a>b a>c b>d c>d", "{text}");
    }
    assert_eq!(edges(&load("digraph { 007 -> größe -> -1.5 }")), "007>größe größe>-1.5");
}

#[test]
fn a_word_that_graphviz_would_split_is_refused() {
    for word in ["load-input", "step-1", "2nd", "a.b", "1.2.3", "1e3", "-x", "a-"] {
        let error = error(&format!("digraph {{\n{word} -> save }}"));
        assert!(error.starts_with("line 2") && error.ends_with(&format!("write \"{word}\"")));
    }
    assert_eq!(edges(&load("digraph{a->-1->.5->2.->_}")), "-1>.5 .5>2. 2.>_ a>-1");
}

#[test]
fn strings_are_joined_and_keys_have_any_case() {
    let graph = load("digraph { \"a\" + \"b\" [Cost=\"2\" + \"0\"][LABEL=<x> + \"y\"]; ab -> c }");
    assert_eq!((edges(&graph), graph.total_cost()), ("xy>c".to_owned(), 21.0));
    assert_eq!(load("digraph { a, b [cost=3] c }").total_cost(), 7.0);
}

#[test]
fn a_cost_that_no_node_gets_is_pointed_out() {
    for (statement, owner) in [
        ("a -> b [cost=5]", "an edge"),
        ("edge [cost=5] a b", "an edge"),
        ("{a b} [cost=5]", "a subgraph"),
        ("a cost=5 b", "a graph"),
    ] {
        let graph = load(&format!("digraph {{\n{statement} }}"));
        assert_eq!(graph.total_cost(), 2.0);
        assert!(graph.warning.unwrap().starts_with(&format!("line 2: the cost of {owner} is")));
    }
}

#[test]
fn a_reopened_subgraph_keeps_its_own_defaults_and_inherits_the_rest_anew() {
    let graph = load(
        "digraph g { subgraph s { node [cost=3] } node [cost=9 label=\"\\G\"] subgraph s {a} b }",
    );
    let tasks: Vec<_> = graph.tasks.iter().map(|task| (&*task.name, task.cost)).collect();
    assert_eq!(tasks, [("g", 3.0), ("g", 9.0)]);
}

fn names(prefix: &str, count: usize, separator: &str) -> String {
    Vec::from_iter((0..count).map(|node| format!("{prefix}{node}"))).join(separator)
}

#[test]
fn a_typo_at_the_deepest_level_is_found() {
    let text = format!("digraph {{ {} a -> = {} }}", "x -> {".repeat(200), "}".repeat(200));
    assert!(error(&text).ends_with("expected a node, but found `=`"));
}

#[test]
fn a_small_file_cannot_stand_for_a_huge_graph() {
    let (left, right) = (names("a", 10_000, " "), names("b", 10_000, ","));
    let child = hip_cluster(1, &["inner"; 2000], &[]);
    for body in [
        format!("{{{left}}} -> {right}"),
        format!("subgraph s {{{left}}} {}", "subgraph s {} -> {} ".repeat(10_000)),
        hip_cluster(0, &["graph_1"; 2000], &[]) + &child,
    ] {
        assert!(error(&format!("digraph {{ {body} }}")).contains("too many edges"));
    }
    assert_eq!(load(&format!("digraph {{ {{{left}}} -> hub -> {right} }}")).edges.len(), 20_000);
}

#[test]
fn names_repeat_little_of_what_the_file_says_once() {
    let (long, nodes) = ("x".repeat(100_000), names("n", 1000, ","));
    let text = format!(
        "digraph {long} {{ own [label={long}] {long} [label=\"{}\"] {nodes} [label={long}] \
         node [label={long}] {} node [label=\"\\G\"] {} }}",
        "\\N".repeat(1000),
        names("m", 1000, " "),
        names("g", 1000, " "),
    );
    let graph = load(&text);
    assert_eq!(graph.tasks[0].name, long);
    assert_eq!(graph.tasks[2].name, format!("{}…", &long[..200]));
    assert!(graph.tasks.iter().map(|task| task.name.len()).sum::<usize>() < 2 * text.len());
}

#[test]
fn damaged_files_give_a_graph_or_an_error() {
    let hip = hip_cluster(0, &["k", "graph_1"], &[(0, 1)]) + &hip_cluster(1, &["é"], &[]);
    let dot = format!(
        "strict digraph g {{ node [cost=2.5 label=\"\\N\" + <<b>é</b>>] /* c */ a:p:n, -1 -> \
         subgraph s {{ b }} // d\n {hip} }}"
    );
    let mut rng = fastrand::Rng::with_seed(1);
    for sample in [dot, format!("5\n{STG_ROWS}")] {
        let sample: Vec<char> = sample.chars().collect();
        let loaded = (0..5000).filter(|_| {
            let mut text = sample.clone();
            let (at, from) = (rng.usize(..sample.len() - 4), rng.usize(..sample.len() - 4));
            text.splice(at..at + rng.usize(..4), sample[from..][..rng.usize(..4)].to_vec());
            TaskGraph::parse(String::from_iter(text).as_bytes()).is_ok()
        });
        assert!((100..4900).contains(&loaded.count()));
    }
}

#[test]
fn dot_defaults_apply_to_later_nodes_of_their_scope() {
    let graph = load("digraph { a; { Node [cost=3]; a; b; c [cost=\"0.5\"] } d }");
    let costs: Vec<f64> = graph.tasks.iter().map(|task| task.cost).collect();
    assert_eq!(costs, [1.0, 3.0, 0.5, 1.0]);
}

#[test]
fn dot_labels_read_as_they_are_drawn() {
    let graph = load(
        r#"digraph { a [label="say \"hi\"\nto \N\\"] b [label=<<b>"x"</b>>] c [label=""] d [label="x &amp; {y} // z"] }"#,
    );
    let names: Vec<&str> = graph.tasks.iter().map(|task| task.name.as_str()).collect();
    assert_eq!(names, ["say \"hi\"\nto a\\", "<b>\"x\"</b>", "c", "x & {y} // z"]);
}

/// A cluster as HIP writes one, with a node for each name.
fn hip_cluster(graph: usize, names: &[&str], edges: &[(usize, usize)]) -> String {
    let id = |node: usize| format!("\"graph_{graph}_node_{node}\"");
    let mut text =
        format!("subgraph cluster_{graph} {{\nlabel=\"graph_{graph}\"graph[style=\"dashed\"];\n");
    for (node, name) in names.iter().enumerate() {
        text += &format!("{}[style=\"bold\"label=\"{node}\n{name}\n\"];\n", id(node));
    }
    for &(from, to) in edges {
        text += &format!("{} -> {}\n", id(from), id(to));
    }
    text + "}\n"
}

#[test]
fn child_graphs_take_their_parents_places() {
    let clusters = [
        hip_cluster(0, &["first", "graph_1", "graph_3", "last"], &[(0, 1), (1, 2), (2, 3)]),
        hip_cluster(1, &["alone", "graph_2", "after"], &[(1, 2)]),
        hip_cluster(2, &["inner"], &[]),
        hip_cluster(3, &[], &[]),
    ];
    let graph = load(&format!("digraph dot {{\n{}}}", clusters.concat()));
    assert_eq!(graph.tasks.len(), 5);
    assert_eq!(edges(&graph), "after>last alone>last first>alone first>inner inner>after");

    let own_parent = hip_cluster(0, &["graph_0"], &[]);
    assert!(error(&format!("digraph {{ {own_parent} }}")).contains("cycle"));
}

#[test]
fn verbose_labels_name_their_kernel_or_kind() {
    let graph = load(
        r#"digraph { "graph_1_node_0"[label="{KERNEL
| {ID | 0 | scale\<\<\<4,64,0\>\>\>}}"]; "graph_1_node_1"[label="{
MEMSET | {ID | 1}}"]; "graph_1_node_0" -> "graph_1_node_1" [headlabel=0] }"#,
    );
    assert_eq!(edges(&graph), "scale>MEMSET");
}

#[test]
fn a_long_chain_loads_without_recursion() {
    let rows: String = (1..200_000).map(|task| format!("{task} 1 1 {}\n", task - 1)).collect();
    assert_eq!(load(&format!("200000\n0 1 0\n{rows}")).critical_path, 200_000.0);
}
