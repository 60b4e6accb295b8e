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
        ("digraph {\n/* two\nlines */ a -> b\nb -> [;\n}", "line 4: DOT syntax error at `b -> [;`"),
        ("digraph {\na -> b\n", "line 2: DOT syntax error: the file ends early"),
        ("digraph {\na [label=\"open]\n}\n", "line 2: DOT syntax error"),
        ("digraph { a /* open }", "line 1: DOT syntax error"),
        ("graph {\na -- b }", "line 2: an edge needs a direction"),
        ("graph { a }", "undirected"),
        ("digraph { a [cost=nan] }", "node a: the cost \"nan\""),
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
        "digraph { subgraph { {rank=same b c} -> d } {a} -> {b c} }",
    ] {
        assert_eq!(edges(&load(text)), "a>b a>c b>d c>d", "{text}");
    }
    assert_eq!(edges(&load("digraph { 007 -> größe -> -1.5 }")), "007>größe größe>-1.5");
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
