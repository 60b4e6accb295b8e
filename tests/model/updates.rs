//! Every way to change an exec, made to its recipe too.

use aqlgraph::{ErrorKind, Result};

use crate::common::Rng;
use crate::recipe::{BUFFERS, Kind, Nesting, Node, Recipe, Span};
use crate::world::World;

fn rebind_some(recipe: &mut Recipe, rng: &mut Rng) {
    recipe.for_each_leaf(&[], &mut |leaf, _| {
        if rng.one_in(2) {
            leaf.rebind(rng);
        }
    });
}

impl World {
    pub fn update_nodes(&mut self, exec: usize, rng: &mut Rng) {
        let ((recipe, exec), rarity) = (&mut self.execs[exec], *rng.pick(&[1, 4, 30]));
        recipe.for_each_leaf(&self.buffers, &mut |leaf, buffers| {
            if !rng.one_in(rarity) {
                return;
            }
            let is_closure = matches!(leaf.kind, Kind::Task | Kind::Host);
            let typed = leaf.typed.filter(|_| is_closure || leaf.kind == Kind::Kernel);
            match (rng.below(5), typed) {
                (0, Some(node)) => {
                    leaf.salt = rng.next_u64() as u32;
                    exec.set_arg::<0, _>(node, leaf.salt).unwrap();
                }
                (1, Some(node)) if leaf.source.buffer < BUFFERS => {
                    let source = Span::random(rng, BUFFERS);
                    let result = exec.set_arg::<1, _>(node, &source.of(buffers));
                    if source.overlaps(&leaf.target) {
                        assert_eq!(result.unwrap_err().kind(), ErrorKind::Aliasing);
                    } else {
                        result.unwrap();
                        leaf.source = source;
                    }
                }
                (2, _) if !is_closure => {
                    leaf.is_enabled = !leaf.is_enabled;
                    exec.set_enabled(leaf.id.unwrap(), leaf.is_enabled).unwrap();
                }
                (choice, _) => {
                    leaf.kind = match leaf.kind {
                        Kind::Kernel if choice == 3 => Kind::Scatter,
                        Kind::Scatter => Kind::Kernel,
                        kind => kind,
                    };
                    leaf.rebind(rng);
                    self.builder.set(exec, leaf, buffers).unwrap();
                }
            }
        });
    }

    /// Swaps two buffers in every node between launches, as a stencil does.
    pub fn ping_pong(&mut self, number: usize, rng: &mut Rng) -> Result<()> {
        let pair = [rng.below(BUFFERS), rng.below(BUFFERS)];
        for _ in 0..rng.range(1..5) {
            let (recipe, exec) = &mut self.execs[number];
            recipe.for_each_leaf(&self.buffers, &mut |leaf, buffers| {
                if pair.contains(&leaf.source.buffer) || pair.contains(&leaf.target.buffer) {
                    for span in [&mut leaf.source, &mut leaf.target] {
                        if pair.contains(&span.buffer) {
                            span.buffer ^= pair[0] ^ pair[1];
                        }
                    }
                    self.builder.set(exec, leaf, buffers).unwrap();
                }
            });
            self.launch(number, rng)?;
        }
        Ok(())
    }

    pub fn update_whole(&mut self, exec: usize, rng: &mut Rng) -> Result<()> {
        let (recipe, exec) = &mut self.execs[exec];
        let mut changed = recipe.clone();
        rebind_some(&mut changed, rng);
        let mut graph = self.builder.build(&mut changed, &self.buffers)?;
        if rng.one_in(4) {
            graph.empty()?;
            assert_eq!(exec.update(&graph).unwrap_err().kind(), ErrorKind::ShapeMismatch);
            return Ok(());
        }
        *recipe = changed;
        exec.update(&graph)
    }

    pub fn update_children(&mut self, exec: usize, rng: &mut Rng) -> Result<()> {
        let (recipe, exec) = &mut self.execs[exec];
        let buffers = [&self.buffers[..], &recipe.scratch].concat();
        for node in &mut recipe.nodes {
            if let Node::Nest { nesting: Nesting::Child, bodies, id: Some(id), .. } = node {
                rebind_some(&mut bodies[0], rng);
                exec.set_child(*id, &self.builder.build(&mut bodies[0], &buffers)?)?;
            }
        }
        Ok(())
    }
}
