//! Lays a graph out in columns, with callers to the left of their callees.
//!
//! This is layered graph drawing after Sugiyama. Nodes get their columns by longest-path layering,
//! edges that close a cycle are reversed, an edge gets a dummy vertex in each column that it skips,
//! and one sweep of the barycentre heuristic orders the columns.
//!
//! Each edge has a port of its own on its right node, and runs straight before it. No other edge
//! passes there, so that is the place for its label. The edges `a → b`, `b → c` and `a → c` give:
//!
//! ```text
//! ┌───┐      ┌───┐      ┌───┐
//! │ a ├─ ×1 ─┤ b ├─ ×2 ─┤ c │
//! │   ├──┐   └───┘┌ ×3 ─┤   │
//! └───┘  └─── · ──┘     └───┘
//! ```

use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;

const GAP: f64 = 14.0;
const PORT_HEIGHT: f64 = 16.0;
/// The room between two columns in which edges bend.
const BEND_WIDTH: f64 = 56.0;
/// The room for an arrow's tip, and as much before its label.
const TIP_WIDTH: f64 = 9.0;

/// The source and the target of an edge. An edge from outside has no source.
pub(super) type Edge = (Option<usize>, usize);

/// A node or a dummy vertex.
#[derive(Clone, Copy, Default)]
pub(super) struct Vertex {
    column: usize,
    pub(super) left: f64,
    pub(super) top: f64,
    pub(super) width: f64,
    pub(super) height: f64,
}

pub(super) struct Arrow {
    /// SVG path data, from left to right.
    pub(super) path: String,
    /// Whether the path begins at the edge's target.
    pub(super) is_reversed: bool,
    /// The centre of its label.
    pub(super) label: [f64; 2],
}

pub(super) struct Layout {
    /// The graph's nodes, followed by the dummy vertices.
    pub(super) vertices: Vec<Vertex>,
    /// An arrow for each edge.
    pub(super) arrows: Vec<Arrow>,
    pub(super) size: [f64; 2],
}

/// The vertices that an edge passes, from left to right.
struct Route {
    vertices: Vec<usize>,
    is_reversed: bool,
    /// Whether it leaves its only vertex on the left, and so takes two ports there.
    is_loop: bool,
}

impl Layout {
    /// `sizes` has the least width and height of each node.
    pub(super) fn new(sizes: &[[f64; 2]], edges: &[Edge], label_width: f64) -> Self {
        let vertex = |(column, &[width, height]): (usize, &[f64; 2])| Vertex {
            column,
            width,
            height,
            ..Vertex::default()
        };
        let columns = assign_columns(sizes.len(), edges);
        let mut vertices: Vec<_> = columns.into_iter().zip(sizes).map(vertex).collect();
        let routes: Vec<_> = edges.iter().map(|edge| Route::new(*edge, &mut vertices)).collect();
        let mut ports = vec![0.0; sizes.len()];
        for route in &routes {
            ports[route.last()] += route.ports();
        }
        for (vertex, ports) in vertices.iter_mut().zip(&ports) {
            vertex.height = vertex.height.max(PORT_HEIGHT * ports);
        }
        let straight_width = label_width + 2.0 * TIP_WIDTH;
        let size = place(&mut vertices, &routes, straight_width);

        let starts = start_heights(&vertices, &routes);
        let ends = end_heights(&vertices, &routes, &ports, &starts);
        let arrow = |(edge, route): (usize, &Route)| {
            route.arrow(&vertices, [starts[edge], ends[edge]], straight_width)
        };
        let arrows = routes.iter().enumerate().map(arrow).collect();
        Self { vertices, arrows, size }
    }
}

impl Vertex {
    pub(super) fn middle(&self) -> f64 {
        self.top + self.height / 2.0
    }
}

impl Route {
    /// Adds the dummy vertices that the edge needs.
    fn new((from, to): Edge, all: &mut Vec<Vertex>) -> Self {
        let Some(from) = from.filter(|from| *from != to) else {
            return Self { vertices: vec![to], is_reversed: false, is_loop: from.is_some() };
        };
        let is_reversed = all[to].column < all[from].column;
        let (first, last) = if is_reversed { (to, from) } else { (from, to) };
        let mut vertices = vec![first];
        for column in all[first].column + 1..all[last].column {
            vertices.push(all.len());
            all.push(Vertex { column, ..Vertex::default() });
        }
        vertices.push(last);
        Self { vertices, is_reversed, is_loop: false }
    }

    fn last(&self) -> usize {
        self.vertices[self.vertices.len() - 1]
    }

    fn ports(&self) -> f64 {
        if self.is_loop { 2.0 } else { 1.0 }
    }

    fn arrow(&self, all: &[Vertex], [start, end]: [f64; 2], straight_width: f64) -> Arrow {
        let (first, tip) = (&all[self.vertices[0]], all[self.last()].left);
        let mut path = if self.is_loop {
            let (radius, turn) = (PORT_HEIGHT / 2.0, tip - straight_width + TIP_WIDTH);
            format!("M{tip},{}H{turn}a{radius},{radius} 0 0 0 0,{PORT_HEIGHT}", end - PORT_HEIGHT)
        } else if self.vertices.len() == 1 {
            format!("M{},{end}", tip - straight_width)
        } else {
            format!("M{},{start}", first.left + first.width)
        };
        let mut y = start;
        for &next in &self.vertices[1..] {
            let next_y = if next == self.last() { end } else { all[next].middle() };
            let right = all[next].left - straight_width;
            let (left, bend) = (right - BEND_WIDTH, right - BEND_WIDTH / 2.0);
            if next_y != y {
                path += &format!("H{left}C{bend},{y} {bend},{next_y} {right},{next_y}");
            }
            y = next_y;
        }
        path += &format!("H{tip}");
        Arrow { path, is_reversed: self.is_reversed, label: [tip - straight_width / 2.0, end] }
    }
}

/// Orders and places the vertices of each column, and returns the size of the drawing.
fn place(vertices: &mut [Vertex], routes: &[Route], straight_width: f64) -> [f64; 2] {
    let mut predecessors = vec![Vec::new(); vertices.len()];
    for [from, to] in routes.iter().flat_map(|route| route.vertices.array_windows()) {
        predecessors[*to].push(*from);
    }
    let mut by_column: Vec<_> = (0..vertices.len()).collect();
    by_column.sort_by_key(|vertex| vertices[*vertex].column);
    let columns: Vec<_> =
        by_column.chunk_by_mut(|a, b| vertices[*a].column == vertices[*b].column).collect();
    let room = |column: &[usize]| column.iter().map(|at| vertices[*at].height + GAP).sum::<f64>();
    let heights: Vec<_> = columns.iter().map(|column| room(column)).collect();
    let height = heights.iter().copied().fold(0.0, f64::max);
    let mut right = -BEND_WIDTH;
    for (column, own_height) in columns.into_iter().zip(heights) {
        let barycentre = |vertex: &usize| {
            let sum: f64 = predecessors[*vertex].iter().map(|from| vertices[*from].middle()).sum();
            sum / predecessors[*vertex].len().max(1) as f64
        };
        column.sort_by(|a, b| barycentre(a).total_cmp(&barycentre(b)));
        let width = column.iter().map(|at| vertices[*at].width).fold(0.0, f64::max);
        let left = right + BEND_WIDTH + straight_width;
        let mut top = (height - own_height + GAP) / 2.0;
        for &mut at in column {
            vertices[at] = Vertex { left, top, width, ..vertices[at] };
            top += vertices[at].height + GAP;
        }
        right = left + width;
    }
    [right.max(0.0) + GAP, height]
}

/// Spreads the routes that leave each node over its side, in the order in which they go on.
fn start_heights(vertices: &[Vertex], routes: &[Route]) -> Vec<f64> {
    let mut leaving: Vec<_> =
        (0..routes.len()).filter(|at| routes[*at].vertices.len() > 1).collect();
    let first = |at: &usize| routes[*at].vertices[0];
    let next = |at: &usize| vertices[routes[*at].vertices[1]].middle();
    leaving.sort_by(|a, b| first(a).cmp(&first(b)).then(next(a).total_cmp(&next(b))));
    let mut heights = vec![0.0; routes.len()];
    for together in leaving.chunk_by(|a, b| first(a) == first(b)) {
        let Vertex { top, height, .. } = vertices[first(&together[0])];
        for (rank, at) in together.iter().enumerate() {
            let share = (rank + 1) as f64 / (together.len() + 1) as f64;
            heights[*at] = (top + share * height).round();
        }
    }
    heights
}

/// Gives each route its port, in the order in which they arrive. `ports` has each node's number.
fn end_heights(vertices: &[Vertex], routes: &[Route], ports: &[f64], starts: &[f64]) -> Vec<f64> {
    let arrival = |at: &usize| match routes[*at].vertices[..] {
        [_, .., dummy, _] => vertices[dummy].middle(),
        _ => starts[*at],
    };
    let mut order: Vec<_> = (0..routes.len()).collect();
    order.sort_by(|a, b| arrival(a).total_cmp(&arrival(b)));
    let mut taken = vec![0.0; ports.len()];
    let mut heights = vec![0.0; routes.len()];
    for at in order {
        let node = routes[at].last();
        taken[node] += routes[at].ports();
        let from_middle = taken[node] - (ports[node] + 1.0) / 2.0;
        heights[at] = vertices[node].middle() + PORT_HEIGHT * from_middle;
    }
    heights
}

/// Gives each node the length of the longest path to it, without the edges that close a cycle.
fn assign_columns(nodes: usize, edges: &[Edge]) -> Vec<usize> {
    let inner = edges.iter().filter_map(|(from, to)| Some(((*from)?, *to)));
    let mut graph = DiGraphMap::<usize, ()>::from_edges(inner);
    let mut post_order = Vec::new();
    let mut search = DfsPostOrder::empty(&graph);
    for root in 0..nodes {
        graph.add_node(root);
        search.move_to(root);
        post_order.extend(std::iter::from_fn(|| search.next(&graph)));
    }
    let mut columns = vec![0; nodes];
    let mut is_placed = vec![false; nodes];
    for from in post_order.into_iter().rev() {
        is_placed[from] = true;
        for to in graph.neighbors(from).filter(|to| !is_placed[*to]) {
            columns[to] = columns[to].max(columns[from] + 1);
        }
    }
    columns
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn callees_lie_right_of_callers_and_long_edges_get_a_dummy_vertex() {
        let edges = [(0, 2), (0, 1), (1, 2), (2, 1), (2, 2), (0, 3)].map(|(a, b)| (Some(a), b));
        let layout = Layout::new(&[[100.0, 40.0]; 5], &edges, 30.0);
        let columns: Vec<_> = layout.vertices.iter().map(|vertex| vertex.column).collect();
        assert_eq!((columns[0], columns[1] + columns[2], &columns[3..]), (0, 3, &[1, 0, 1][..]));
        assert_eq!(layout.arrows.iter().filter(|arrow| arrow.is_reversed).count(), 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn no_label_touches_another_or_a_node(
            edges in prop::collection::btree_set((prop::option::of(0..8usize), 0..8usize), 0..40),
        ) {
            let layout = Layout::new(&[[100.0, 40.0]; 8], &Vec::from_iter(edges), 30.0);
            for (at, Arrow { label: [x, y], .. }) in layout.arrows.iter().enumerate() {
                for Arrow { label: [other_x, other_y], .. } in &layout.arrows[..at] {
                    prop_assert!((x - other_x).abs() > 30.0 || (y - other_y).abs() >= PORT_HEIGHT);
                }
                let is_clear = |it: &Vertex| x + 15.0 < it.left || x - 15.0 > it.left + it.width;
                prop_assert!(layout.vertices.iter().all(is_clear));
                prop_assert!((0.0..layout.size[1]).contains(y));
            }
        }
    }
}
