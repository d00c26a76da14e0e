"""The mutation for `ListOf`, which keeps the length within the genome's range."""

from collections.abc import Callable

from ga_plugins.genomes.base import Genes
from ga_plugins.genomes.list_of import ListOf
from ga_plugins.operators.specs import Mutation
from ga_plugins.utils.rng import get_random

type Mutate = Callable[[Genes], object]

CHANGE_PROBABILITY = 0.6  # of changing an element, and not the structure of the list
RESAMPLE_PROBABILITY = 0.1  # that a changed element is replaced by a random one
DUPLICATE_PROBABILITY = 0.3  # that an inserted element is a mutated copy of an adjacent one


def change_element(genes: Genes, genome: ListOf, mutate_element: Mutate | None) -> None:
    """Apply `mutate_element` to one element of `genes`, or resample it from `genome`."""
    generator = get_random()
    if not genes:
        genes.append(genome.sample_element())
    elif mutate_element is None or generator.random() < RESAMPLE_PROBABILITY:
        genes[generator.randrange(len(genes))] = genome.sample_element()
    else:
        mutate_element(generator.choice(genes))


def change_structure(genes: Genes, genome: ListOf, mutate_element: Mutate | None) -> None:
    """Insert, delete or move one element of `genes`, as far as `genome` allows.

    `mutate_element` varies an element that is inserted as a copy.
    """
    generator, length = get_random(), len(genes)
    is_allowed = {
        "insert": length < genome.max_length,
        "delete": length > genome.min_length,
        "move": length > 1,
    }
    match generator.choice([name for name in is_allowed if is_allowed[name]] or ["change"]):
        case "insert" if genes and mutate_element and generator.random() < DUPLICATE_PROBABILITY:
            index = generator.randrange(length)
            genes.insert(index, genome.element.copy(genes[index]))
            mutate_element(genes[index + generator.randrange(2)])
        case "insert":
            genes.insert(generator.randint(0, length), genome.sample_element())
        case "delete":
            del genes[generator.randrange(length)]
        case "move":
            source, target = generator.sample(range(length), 2)
            genes.insert(target, genes.pop(source))
        case _:
            change_element(genes, genome, mutate_element)


def mutate_list(individual: Genes, genome: ListOf, **parameters: Mutate | None) -> tuple[Genes]:
    """Insert, delete, move or change one element of `individual`, within `genome`.

    `parameters["mutate_element"]` is the element's default mutation. It is not a named argument,
    because users could then set it.
    """
    change = change_element if get_random().random() < CHANGE_PROBABILITY else change_structure
    change(individual, genome, parameters["mutate_element"])
    return (individual,)


LIST = Mutation(
    "mutList",
    mutate_list,
    fits=["list"],
    min_size=0,
    is_builtin=True,
    is_added_after_format_1=True,
)
