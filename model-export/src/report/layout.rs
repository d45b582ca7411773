//! Lays a graph out in columns, with callers to the left of their callees.
//!
//! This is layered graph drawing after Sugiyama. Nodes get their columns by longest-path layering,
//! an edge gets a dummy vertex in each column that it skips, and one sweep of the barycentre
//! heuristic orders the columns. The edges `a → b`, `b → c` and `a → c` give:
//!
//! ```text
//! a ─┬─ b ─┬─ c
//!    └─ · ─┘
//! ```

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;

pub(super) const NODE_HEIGHT: f64 = 44.0;
const DUMMY_HEIGHT: f64 = 4.0;
const GAP: f64 = 14.0;

#[derive(Clone, Copy)]
pub(super) struct Vertex {
    pub(super) column: usize,
    /// The distance from the top of the drawing to the vertex's middle.
    pub(super) y: f64,
}

pub(super) struct Layout {
    /// The graph's nodes, followed by the dummy vertices.
    pub(super) vertices: Vec<Vertex>,
    /// The vertices that each edge passes, including both its ends.
    pub(super) routes: Vec<Vec<usize>>,
    pub(super) height: f64,
}

impl Layout {
    pub(super) fn new(nodes: usize, edges: &[(usize, usize)]) -> Self {
        let mut vertices = assign_columns(nodes, edges);
        let mut predecessors = vec![Vec::new(); nodes];
        let mut routes = Vec::new();
        for &(from, to) in edges {
            let mut route = vec![from];
            for column in vertices[from].column + 1..vertices[to].column {
                predecessors.push(vec![route[route.len() - 1]]);
                route.push(vertices.len());
                vertices.push(Vertex { column, y: 0.0 });
            }
            if vertices[from].column < vertices[to].column {
                predecessors[to].extend(route.last());
            }
            route.push(to);
            routes.push(route);
        }

        let size = |vertex: &usize| GAP + if *vertex < nodes { NODE_HEIGHT } else { DUMMY_HEIGHT };
        let mut by_column: Vec<_> = (0..vertices.len()).collect();
        by_column.sort_by_key(|vertex| vertices[*vertex].column);
        let columns: Vec<_> =
            by_column.chunk_by_mut(|a, b| vertices[*a].column == vertices[*b].column).collect();
        let height = columns.iter().map(|column| column.iter().map(size).sum()).fold(0.0, f64::max);
        for column in columns {
            let barycentre = |vertex: &usize| {
                let sum: f64 = predecessors[*vertex].iter().map(|from| vertices[*from].y).sum();
                sum / predecessors[*vertex].len().max(1) as f64
            };
            column.sort_by(|a, b| barycentre(a).total_cmp(&barycentre(b)));
            let mut top = (height - column.iter().map(size).sum::<f64>()) / 2.0;
            for vertex in column {
                vertices[*vertex].y = top + size(vertex) / 2.0;
                top += size(vertex);
            }
        }
        Self { vertices, routes, height }
    }
}

/// Gives each node the length of the longest path to it, without the edges that close a cycle.
fn assign_columns(nodes: usize, edges: &[(usize, usize)]) -> Vec<Vertex> {
    let mut graph = DiGraphMap::<usize, ()>::from_edges(edges);
    let mut post_order = Vec::new();
    let mut search = DfsPostOrder::empty(&graph);
    for root in 0..nodes {
        graph.add_node(root);
        search.move_to(root);
        post_order.extend(std::iter::from_fn(|| search.next(&graph)));
    }
    let mut vertices = vec![Vertex { column: 0, y: 0.0 }; nodes];
    let mut is_placed = vec![false; nodes];
    for from in post_order.into_iter().rev() {
        is_placed[from] = true;
        for to in graph.neighbors(from).filter(|to| !is_placed[*to]) {
            vertices[to].column = vertices[to].column.max(vertices[from].column + 1);
        }
    }
    vertices
}

#[test]
fn callees_lie_right_of_callers_and_long_edges_get_a_dummy_vertex() {
    let layout = Layout::new(5, &[(0, 2), (0, 1), (1, 2), (2, 1), (2, 2), (0, 3)]);
    let columns: Vec<_> = layout.vertices.iter().map(|vertex| vertex.column).collect();
    assert_eq!((columns[0], columns[1] + columns[2], columns[3], columns[4]), (0, 3, 1, 0));
    assert_eq!(layout.routes.iter().filter(|route| route.len() == 3).count(), 1);
    assert!((layout.vertices[0].y - layout.vertices[4].y).abs() > NODE_HEIGHT);
}
