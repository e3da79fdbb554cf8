// Writes vectors.root: three events, each with the same two jets in every kind of ROOT's four-vectors.
#include <Math/Vector4D.h>
#include <TClonesArray.h>
#include <TFile.h>
#include <TLorentzVector.h>
#include <TTree.h>

#ifdef __ROOTCLING__
#pragma link C++ class vector<ROOT::Math::PtEtaPhiMVector>+;
#pragma link C++ class vector<ROOT::Math::PxPyPzMVector>+;
#pragma link C++ class vector<TLorentzVector>+;
#endif

void vectors() {
  using namespace ROOT::Math;
  std::vector<PtEtaPhiMVector> polarMass = {{500, 0, 0, 50}, {400, 0.5, 3, 80}};
  std::vector<PtEtaPhiEVector> polarEnergy(polarMass.begin(), polarMass.end());
  std::vector<PxPyPzMVector> cartesianMass(polarMass.begin(), polarMass.end());
  std::vector<PxPyPzEVector> cartesianEnergy(polarMass.begin(), polarMass.end());
  std::vector<TLorentzVector> lorentz;
  TClonesArray clones("TLorentzVector");
  for (auto &jet : polarMass) {
    lorentz.emplace_back(jet.Px(), jet.Py(), jet.Pz(), jet.E());
    new (clones[clones.GetEntries()]) TLorentzVector(lorentz.back());
  }
  TFile file("vectors.root", "RECREATE");
  TTree tree("Events", "");
  tree.Branch("PolarMassJets", &polarMass);
  tree.Branch("PolarEnergyJets", &polarEnergy);
  tree.Branch("CartesianMassJets.", &cartesianMass);
  tree.Branch("CartesianEnergyJets_p4", &cartesianEnergy);
  tree.Branch("LorentzJets", &lorentz);
  tree.Branch("ClonesJets", &clones);
  tree.Branch("UnsplitJets", &polarMass, 32000, 0);
  for (int event = 0; event < 3; event++) tree.Fill();
  tree.Write();
}
